"""The summary of modules that several bait sets share, and of known and new genes."""

from collections.abc import Collection, Sequence

import pandas as pd

from distfish.analyses.fishing.cores import read_verdicts
from distfish.analyses.fishing.pathways.known import OVERLAP, SAME_NAME
from distfish.analyses.fishing.pathways.overview import (
    load_overview,
    read_pool_and_tissue_discoveries,
)
from distfish.core.schemas import BAIT_SETS, KEYS, OVERALL, STATUS, Pair
from distfish.results.formatting import format_count, format_gene_names, format_list
from distfish.results.presenters.base import Section
from distfish.store.reader import ResultReader

_MAX_MODULES = 2
_MAX_LISTED_SETS = 4
_NO_MATCH = "None of the known sets matches “{bait}”, so no gene is marked known or new."


def summarize_pathways(reader: ResultReader, baits: Sequence[str]) -> list[Section]:
    """Return summary sections on bait sets that caught the same genes, and on known genes.

    The first need the table `overview`. The second need `known`, and say for each of the bait sets
    `baits` how many discoveries are already listed in a gene set that the user gave.
    """
    sections = []
    if "overview" in reader.tables:
        sections += _describe_shared_modules(load_overview(reader))
    if "known" in reader.tables:
        marked = reader.read("known")
        sections += _describe_known_genes(marked, baits, _list_core_pairs(reader))
        unmatched = set(read_pool_and_tissue_discoveries(reader)["bait_set"]) - set(
            marked["bait_set"]
        )
        for bait in baits:
            if bait in unmatched:
                sections.append(Section(_NO_MATCH.format(bait=bait), bait=bait))
    return sections


def _list_core_pairs(reader: ResultReader) -> set[Pair]:
    """Return each (bait set, tissue) in which only a core was fished; the pool is `OVERALL`."""
    verdicts = read_verdicts(reader, STATUS)
    if "pooled" in reader.tables:
        verdicts = pd.concat([verdicts, read_verdicts(reader, BAIT_SETS).assign(tissue=OVERALL)])
    cores = verdicts[verdicts["core"] != ""]
    return set(zip(cores["bait_set"], cores["tissue"], strict=True))


def _format_tissue(tissue: str) -> str:
    """Return "the pool" if `tissue` is `OVERALL` (all tissues), and otherwise `tissue` itself."""
    return "the pool" if tissue == OVERALL else tissue


def sort_tissues(rows: pd.DataFrame) -> list[str]:
    """Return the tissues of `rows`: the pool first, then by descending number of discoveries."""
    discovery_counts = rows.groupby("tissue")["discoveries"].sum()
    return sorted(
        discovery_counts.index, key=lambda tissue: (tissue != OVERALL, -discovery_counts[tissue])
    )


def _describe_shared_modules(table: pd.DataFrame) -> list[Section]:
    """Return a paragraph that names bait sets whose discoveries are the same module of genes.

    `table` is the table `overview`. Up to `_MAX_MODULES` groups of bait sets are named, the pool's
    first and then the largest. The result is empty if no module is shared.
    """
    shared = table[table["module_sets"] > 1]
    if shared.empty:
        return []
    is_core = shared["core"] != ""
    shared = shared.assign(
        bait_set=shared["bait_set"].mask(is_core, "a core of " + shared["bait_set"])
    )
    groups = shared.groupby(["tissue", "module"])["bait_set"].agg(list).reset_index()
    groups = groups.assign(is_pool=groups["tissue"] == OVERALL, size=groups["bait_set"].map(len))
    groups = groups.sort_values(["is_pool", "size"], ascending=False, kind="stable")
    labels = "; ".join(
        f"{format_list(row.bait_set, _MAX_LISTED_SETS)} in {_format_tissue(row.tissue)}"
        for row in groups.head(_MAX_MODULES).itertuples()
    )
    text = f"These baits caught the same module, so count it once: {labels}."
    if len(groups) > _MAX_MODULES:
        text += f" The table `overview` has all {len(groups):,} such groups."
    return [Section(text)]


def _describe_known_genes(
    known_rows: pd.DataFrame, baits: Sequence[str], core_pairs: Collection[tuple[str, str]]
) -> list[Section]:
    """Return a paragraph on the known and new discoveries of each of `baits`, and their counts.

    `known_rows` is the table `known`, which says whether a gene set from the user lists each
    discovery. A paragraph describes the pool, or else the tissue with the most discoveries.
    `core_pairs` has each (bait set, tissue) in which only a core was fished; one of these is
    described only if the whole bait has no discovery.
    """
    if known_rows.empty:
        return []
    if (
        "matched_set" not in known_rows
    ):  # Results format 2 judged by the bait's name, or by any set.
        is_matched_by_name = known_rows["judged_by"] == SAME_NAME
        known_rows = known_rows.assign(
            matched_set=known_rows["bait_set"].astype(object).where(is_matched_by_name, "")
        )
    counts = known_rows.groupby([*KEYS, "matched_set"], as_index=False).agg(
        discoveries=("known", "size"), known=("known", "sum")
    )
    counts["new"] = counts["discoveries"] - counts["known"]
    counts["core"] = [pair in core_pairs for pair in counts[list(KEYS)].itertuples(index=False)]
    sections = []
    for bait in baits:
        bait_counts = counts[counts["bait_set"] == bait]
        if bait_counts.empty:
            continue
        is_core = bait_counts["core"].all()
        tissue = sort_tissues(bait_counts[bait_counts["core"] == is_core])[0]
        rows = known_rows[(known_rows["bait_set"] == bait) & (known_rows["tissue"] == tissue)]
        subject = f"A core of “{bait}”" if is_core else f"“{bait}”"
        sections.append(Section(_format_known_counts(subject, rows), bait=bait))
    counts = counts.sort_values("tissue", key=lambda names: names != OVERALL, kind="stable")
    if not counts["core"].any():
        counts = counts.drop(columns="core")
    return [*sections, Section("Known and new discoveries.", counts)]


def _format_known_counts(subject: str, rows: pd.DataFrame) -> str:
    """Return sentences that count the known and the new discoveries, and name the top new ones.

    `rows` has the rows of the table `known` for one bait set and tissue. `subject` starts the first
    sentence, and names the bait set or its core.
    """
    first, new = rows.iloc[0], rows[~rows["known"]]
    text = (
        f"{subject} caught {format_count(len(rows), 'gene')} in {_format_tissue(first['tissue'])}: "
        f"{len(rows) - len(new):,} known, and {len(new):,} new"
    )
    text += f", led by {format_gene_names(new.sort_values('rank'))}." if len(new) else "."
    known_set = f"“{first['matched_set']}”" if first["matched_set"] else "any of the given sets"
    text += f" Known means listed in {known_set}"
    text += ", the set that best overlaps the bait." if first["judged_by"] == OVERLAP else "."
    other_set_count = int((new["known_in"] != "").sum())
    if other_set_count:
        text += f" Other sets list {other_set_count:,} of the new ones."
    return text
