"""The table and heat maps that compare all bait sets of a run."""

from typing import Any

import pandas as pd

from distfish.analyses.comparison.tables import CHANGES
from distfish.analyses.fishing.pathways.overview import load_overview
from distfish.core.genes import get_directed_names
from distfish.core.schemas import BAIT_SETS, KEYS, OVERALL
from distfish.reporting.blocks import Block, build_heat_map, build_table
from distfish.reporting.scores import GeneList
from distfish.reporting.top_genes import select_top_genes, select_top_genes_by_kind
from distfish.results.formatting import format_list
from distfish.results.outcomes import format_reason
from distfish.results.presenters import get_presenter
from distfish.results.presenters.comparison import describe_tightness
from distfish.results.presenters.fishing.bait_sets import summarize_bait_sets
from distfish.results.presenters.fishing.cores import format_larger_module_warning
from distfish.store.reader import ResultReader

_MAX_TOP_GENES = 6
_MAX_CORE_GENES = 4
_COLUMNS = (
    "bait_set result pooled_discoveries fishable_tissues tissue_discoveries core_tissues coherent "
    "p_value coherent_tissues recall_at_100 mean_percentile top_genes top_discoveries "
    "core top_core_discoveries top_leads module reason"
)
_CONTRAST_COLUMNS = (
    "bait_set tissue other tightness_verdict tightness other_tightness p_value gained lost "
    "reversed reason top_genes"
)


type Row = dict[str, Any]


def summarize_lists(reader: ResultReader, bait_set: str, lists: list[GeneList]) -> list[Row]:
    """Return the names of the top genes of `bait_set`, as rows for the table of all bait sets.

    `lists` has its gene lists. The result has one row or, for `compare`, one for each tissue.
    """
    if reader.manifest["command"] == "compare":
        names = [(each.tissue, _join_names(select_top_genes([each]))) for each in lists]
        return [{"bait_set": bait_set, "tissue": tissue, "top_genes": top} for tissue, top in names]
    if reader.manifest["command"] != "fish":
        return [{"bait_set": bait_set, "top_genes": _join_names(select_top_genes(lists))}]
    genes = select_top_genes_by_kind(lists)
    row = {f"top_{kind}": _join_names(genes[kind]) for kind in ("discoveries", "leads")}
    core_lists = [each for each in lists if each.core is not None and len(each.discovery_indices)]
    if core_lists and genes["discoveries"].empty:
        row |= _summarize_core(core_lists[0])
    return [{"bait_set": bait_set, **row}]


def _summarize_core(gene_list: GeneList) -> dict[str, str]:
    """Return the cells that describe a bait's core in the report's table of all bait sets.

    They give the top discoveries, the core's genes and tissue, and any warning. `gene_list` must
    have been fished with a core. Only one list is described, as cores differ by tissue.
    """
    assert gene_list.core is not None
    tissue = "the pool" if gene_list.source.table == "pooled" else gene_list.tissue
    genes = format_list(gene_list.core.core.split(", "), _MAX_CORE_GENES)
    return {
        "top_core_discoveries": _join_names(select_top_genes([gene_list])),
        "core": f"{genes} (in {tissue})",
        "reason": format_larger_module_warning(gene_list.core),
    }


def _join_names(genes: pd.DataFrame) -> str:
    """Join the names of the first `_MAX_TOP_GENES` rows of `genes` with commas.

    A gene that is anticorrelated with the bait gets the suffix " (against)".
    """
    return ", ".join(get_directed_names(genes.head(_MAX_TOP_GENES)))


def build_overview(reader: ResultReader, status: pd.DataFrame, summaries: list[Row]) -> list[Block]:
    """Return a table with a row for every bait set, and heat maps of bait sets by tissues.

    `status` is from `Presenter.rank_pairs`, and `summaries` has the rows of `summarize_lists`,
    which name each bait set's top genes. For `compare`, return only a table of the comparisons.
    """
    if reader.manifest["command"] == "compare":
        return _build_contrast_table(reader, status, summaries)
    sets = pd.DataFrame(summaries).set_index("bait_set")
    if "fishable" in status:
        verdicts = summarize_bait_sets(reader, status).set_index("bait_set")
        sets = sets.join(verdicts.rename(columns={"discoveries": "tissue_discoveries"}))
    else:
        sets = sets.join(_summarize_rankings(reader, status))
    reasons = _explain_unusable_sets(status)
    # Zeros would say that such a bait set had been tested.
    columns = sets.columns.difference(["result"])
    sets[columns] = sets[columns].drop(index=reasons.index).reindex(sets.index)
    sets["reason"] = [reasons.get(name, row.get("reason")) for name, row in sets.iterrows()]
    pairs = load_overview(reader) if "cfr" in reader.tables else status
    if "module" in pairs:
        tissue = OVERALL if "pooled" in reader.tables else pairs["tissue"].iloc[0]
        shared = pairs[(pairs["tissue"] == tissue) & (pairs["module_sets"] > 1)]
        if "pooled" in reader.tables or pairs["tissue"].nunique() == 1:
            sets["module"] = shared.set_index("bait_set")["module"]
    note = "Open one for its genes, verdict and tissues."
    if get_presenter(reader).sort_columns:
        note = f"The strongest first. {note}"
    table = build_table("Bait sets", sets.reset_index(), _COLUMNS, note)
    return table + _build_heat_maps(pairs, sets.index)


def _summarize_rankings(reader: ResultReader, status: pd.DataFrame) -> pd.DataFrame:
    """Return statistics on the quality of each bait set, for an analysis that does not fish.

    The frame is indexed by bait set. Where the run has them, the columns say whether and in how
    many tissues the bait's genes are co-expressed, and how well left-out ones are recovered.
    """
    sets = pd.DataFrame(index=status["bait_set"].unique())
    if "coherent" in status and not (status["status"] == "pooled").any():
        is_coherent = status["coherent"].astype(float)
        sets["coherent_tissues"] = is_coherent.groupby(status["bait_set"]).sum()
    if "mean_percentile" in status:
        sets["mean_percentile"] = status.groupby("bait_set")["mean_percentile"].mean()
    if BAIT_SETS in reader.tables:
        verdicts = reader.read(BAIT_SETS).set_index("bait_set")
        sets = sets.join(verdicts.filter(["coherent", "p_value", "recall_at_100"]))
        # A single gene has no verdict.
        sets["coherent"] = sets["coherent"].astype(object).mask(sets["p_value"].isna())
    return sets


def _explain_unusable_sets(status: pd.DataFrame) -> pd.Series:
    """Return, for each bait set that was skipped or failed in all tissues, the first's reason."""
    unusable = status[~status.groupby("bait_set")["usable"].transform("any")]
    first = unusable.drop_duplicates("bait_set")
    return pd.Series(list(map(format_reason, first.itertuples())), first["bait_set"], dtype=object)


def _build_contrast_table(
    reader: ResultReader, status: pd.DataFrame, summaries: list[Row]
) -> list[Block]:
    """Return a table block with a row for each comparison of tissues in a `compare` run.

    A bait set without a comparison gets a row with the reason. `status`, from
    `Presenter.rank_pairs`, gives the order, and `summaries` has the `top_genes` of each bait set
    and tissue.
    """
    rows = pd.DataFrame(columns=list(KEYS))
    if "contrasts" in reader.tables:
        rows = status[list(KEYS)].merge(reader.read("contrasts"))
        rows = rows.merge(pd.DataFrame(summaries, columns=[*KEYS, "top_genes"]), how="left")
        rows[list(CHANGES)] = rows[list(CHANGES)].where(rows["reason"] == "")
        rows["tightness_verdict"] = [
            "" if pd.isna(row.p_value) else describe_tightness(row) for row in rows.itertuples()
        ]
        template = "No partners were compared, as {}."
        rows["reason"] = [template.format(reason) if reason else "" for reason in rows["reason"]]
    uncompared = status[~status["bait_set"].isin(rows["bait_set"])]
    uncompared = uncompared.sort_values("usable", kind="stable").drop_duplicates("bait_set")
    reasons = [
        f"Nothing was compared. {format_reason(row)}".rstrip() for row in uncompared.itertuples()
    ]
    rows = pd.concat([rows, uncompared[["bait_set"]].assign(reason=reasons)], ignore_index=True)
    note = (
        "Those with the most changed partners come first, and then those with the lowest p-value, "
        "which is that of tightness."
    )
    return build_table("Contrasts", rows, _CONTRAST_COLUMNS, note)


def _build_heat_maps(pairs: pd.DataFrame, bait_sets: pd.Index) -> list[Block]:
    """Return heat maps with a row for each of `bait_sets` and a column for each tissue.

    `pairs` has a row for each bait set and tissue. The maps show the first of these that it has:
    discovery counts (of whole baits, and of cores), the Jaccard index of the bait and its cluster,
    or `bait_support` (how highly the bait's genes score each other).
    """

    def pivot_pairs(values: pd.Series) -> pd.DataFrame:
        """Return `values`, one for each row of `pairs`, as a table of bait sets by tissues."""
        rows = pairs.assign(cell=values).pivot(index="bait_set", columns="tissue", values="cell")
        order = sorted(rows.columns, key=lambda tissue: tissue != OVERALL)
        return rows.reindex(index=bait_sets, columns=order)

    if "module" in pairs:
        title = "Discoveries by bait set and tissue"
        note = "Of whole baits. A cross means not fishable, or not fished."
        measure = "Discoveries (log scale)"
        counts = pivot_pairs(pairs["discoveries"].where(pairs["fishable"]))
        blocks = [build_heat_map(title, note, measure, counts) | {"log": True}]
        counts = pivot_pairs(pairs["discoveries"].where(pairs["core"] != "")).dropna(how="all")
        if len(counts):
            title = "Discoveries of cores, where the whole bait gave no result"
            note = "They describe the core's genes, and not the bait set. A cross means no core."
            blocks.append(build_heat_map(title, note, measure, counts) | {"log": True})
        return blocks
    for column, measure, verdict in (
        ("jaccard", "Jaccard index", "fishable"),
        ("bait_support", "Bait support", "coherent"),
    ):
        if column in pairs and pairs[column].notna().any():
            title = f"{measure} by bait set and tissue"
            cells, dots = pivot_pairs(pairs[column]), pivot_pairs(pairs[verdict])
            return [build_heat_map(title, f"A dot marks a {verdict} bait.", measure, cells, dots)]
    return []
