"""The summary of a run of fishing or its probe."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from distfish.analyses.fishing.across import rank_discoveries
from distfish.analyses.fishing.differences import Pattern
from distfish.core.genes import get_directed_names
from distfish.core.modality import Modality
from distfish.core.schemas import BAIT_SETS, Status
from distfish.results.formatting import (
    MAX_LISTED,
    format_count,
    format_gene_names,
    format_list,
    read_bait_rows,
)
from distfish.results.presenters.base import Section
from distfish.results.presenters.fishing.bait_sets import summarize_bait_sets
from distfish.results.presenters.fishing.cores import (
    format_core,
    format_larger_module_warning,
    format_whole_bait_failure,
)
from distfish.results.presenters.fishing.pool import format_pool_result
from distfish.store.reader import ResultReader

SCENARIOS = {
    "reseed": "another seed",
    "bait_noise": "random genes added to the bait",
    "bait_subset": "part of the bait",
    "sample_subsample": "part of the samples",
}
_MAX_LISTED_AFTER_POOL = 4
_MAX_LISTED_TISSUES = 3
_NOTABLE_OUTLIER_SHARE = 0.25
_NOTABLE_REMOVED_SHARE = 0.5


def summarize_fishing(
    reader: ResultReader, status: pd.DataFrame, baits: Sequence[str]
) -> list[Section]:
    """Return the summary's paragraphs and tables on the bait sets `baits` of a fishing run.

    The tables show any stability tests, fishable subsets and iterations. With several bait sets,
    the outcomes of all are counted and tabulated too. `status` is from `Presenter.rank_pairs`.
    """
    sections = []
    for bait in baits:
        sections += _describe_bait_set(reader, bait, status[status["bait_set"] == bait])
    if (status["status"] == Status.FORCED).any():
        sections.append(
            Section("Tissues marked forced were fished all the same. Do not trust their CFRs.")
        )
    if len(reader.manifest["bait_sets"]) > 1:
        sets = summarize_bait_sets(reader, status)
        table = Section("Bait sets, with sums over tissues.", sets)
        sections = [Section(_format_outcome_counts(sets)), *sections, table]
    stability = read_bait_rows(reader, "stability_summary", baits)
    if len(stability):
        stability = stability.pivot(
            index=["bait_set", "tissue"], columns="scenario", values="discoveries_kept"
        )
        caption = "Stability: the share of discoveries that reach the cutoff again when perturbed."
        sections.append(Section(caption, stability.dropna(how="all").reset_index()))
    subsets = read_bait_rows(reader, "subsets", baits)
    if len(subsets):
        keys = ["bait_set", "tissue", "subset", "jaccard", "tightness"]
        groups = subsets.assign(genes=get_directed_names(subsets)).groupby(keys, as_index=False)
        sections.append(Section("Fishable parts of the bait.", groups["genes"].agg(", ".join)))
    iterations = read_bait_rows(reader, "iterations", baits)
    if len(iterations):
        sections.append(Section("Iterations, with discoveries added to the bait.", iterations))
    return sections


def _format_outcome_counts(sets: pd.DataFrame) -> str:
    """Return sentences that count the bait sets by outcome: "Pooled discoveries: for 3 of 5 ...".

    `sets` has a row for each bait set, from `summarize_bait_sets`.
    """
    lines = []
    if "pooled_discoveries" in sets:
        answered_count = (sets["pooled_discoveries"] > 0).sum()
        lines.append(f"Pooled discoveries: for {answered_count} of {len(sets)} bait sets.")
    if "fishable_tissues" in sets:
        fishable_count = (sets["fishable_tissues"] > 0).sum()
        lines.append(f"Fishable in at least one tissue: {fishable_count} of {len(sets)} bait sets.")
    for result, label in (("core only", "Only a core"), ("leads only", "Only leads")):
        set_count = (sets["result"] == result).sum()
        if set_count:
            lines.append(f"{label}: {set_count}.")
    return " ".join(lines)


def _describe_bait_set(reader: ResultReader, bait: str, tissues: pd.DataFrame) -> list[Section]:
    """Return the paragraphs on the results of the bait set `bait` in the pool and in each tissue.

    Any warnings on outlier samples and removed variance follow. `tissues` has the bait set's rows
    of `Presenter.rank_pairs`.
    """
    lines = [format_pool_result(reader, bait).strip()]
    if not (tissues["status"] == Status.POOLED).any():
        follows_pool = len(tissues) > 1 and bool(lines[0])
        gene_limit = _MAX_LISTED_AFTER_POOL if follows_pool else MAX_LISTED
        sentences = [
            _format_tissue_results(reader, bait, tissues, gene_limit),
            _format_cores(reader, bait, tissues),
        ]
        paragraph = " ".join(filter(None, sentences)).strip()
        if follows_pool:
            paragraph = f"Tissue by tissue, {paragraph}"
        lines.insert(1 if len(tissues) > 1 else 0, paragraph)
    lines.append(_format_outliers(reader, bait, tissues))
    return [Section(text, bait=bait) for text in lines if text] + _format_removed_variance(tissues)


def _format_cores(reader: ResultReader, bait: str, tissues: pd.DataFrame) -> str:
    """Return sentences on the tissues in which only a core of `bait` is fishable, or "" if none.

    `tissues` has the bait set's status rows, strongest first. The first core is described, with its
    genes and discoveries, and the other tissues are only named.
    """
    cores = tissues[tissues["core"] != ""]
    if cores.empty:
        return ""
    best_core = cores.iloc[0]
    result = "is fishable"
    if "discoveries" in cores:
        result = f"caught {format_count(int(best_core['discoveries']), 'gene')}"
        if best_core["discoveries"] and not tissues["fishable"].any():
            genes = reader.read("cfr", bait=bait, tissue=best_core["tissue"], where="discovery")
            result += f", led by {format_gene_names(genes.head(_MAX_LISTED_AFTER_POOL))}"
    sentences = [
        f"In {best_core['tissue']} it {format_whole_bait_failure(reader)}, and "
        f"{format_core(best_core)} "
        f"{result}.",
        format_larger_module_warning(best_core),
    ]
    if len(cores) > 1:
        others = format_list(sorted(cores["tissue"].iloc[1:]), _MAX_LISTED_AFTER_POOL)
        sentences.append(f"The table `tissues` names the cores that stood in for it in {others}.")
    return " ".join(filter(None, sentences))


def _format_outliers(reader: ResultReader, bait: str, tissues: pd.DataFrame) -> str:
    """Return a warning that names where outlier samples dominate the variance of `bait`, or "".

    It covers the pool and `tissues`, the bait set's status rows, wherever the outliers carry at
    least `_NOTABLE_OUTLIER_SHARE` of the variance.
    """
    if "outlier_share" not in tissues:
        return ""
    rows = tissues[["tissue", "outlier_samples", "outlier_share"]]
    if "pooled" in reader.tables:
        rows = pd.concat(
            [read_bait_rows(reader, BAIT_SETS, [bait]).assign(tissue="the pool"), rows]
        )
    counts = [
        f"{int(row.outlier_samples)} in {row.tissue} ({row.outlier_share:.0%})"
        for row in rows[rows["outlier_share"] >= _NOTABLE_OUTLIER_SHARE].itertuples()
    ]
    if not counts:
        return ""
    return (
        f"A few extreme samples carry much of the variance of “{bait}”: "
        f"{format_list(counts, _MAX_LISTED_TISSUES)}. Genes were tested without them."
    )


def _format_removed_variance(tissues: pd.DataFrame) -> list[Section]:
    """Return a warning on the tissues in which preparation removed most of the bait's variance.

    `tissues` has one bait set's status rows. The list has one section, which names the option that
    keeps the variance, or is empty if there is no such tissue.
    """
    if "removed_share" not in tissues:
        return []
    rows = tissues[tissues["removed_share"] > _NOTABLE_REMOVED_SHARE]
    if rows.empty:
        return []
    rows = rows.sort_values("removed_share", ascending=False, kind="stable")
    shares = [f"{row.removed_share:.0%} in {row.tissue}" for row in rows.itertuples()]
    removed, option = "hidden factors", "--factors=0"
    if (rows["modality"] != Modality.BULK).all() and not rows["factors"].any():
        removed, option = "differences between samples", "--across-samples"
    bait = rows["bait_set"].iat[0]
    statement = (
        f"Removing {removed} took most of the variance of “{bait}” "
        f"({format_list(shares, _MAX_LISTED_TISSUES)}), and the result describes the rest"
    )
    return [Section(f"{statement}; {option} keeps it.", bait=bait, statement=f"{statement}.")]


def _format_tissue_results(
    reader: ResultReader, bait: str, tissues: pd.DataFrame, gene_limit: int
) -> str:
    """Return sentences on how many tissues `bait` is fishable in, what it caught, and how stably.

    `tissues` has the bait set's status rows. At most `gene_limit` discoveries are named.
    """
    fishable = tissues[tissues["fishable"]]
    text = f"“{bait}” is fishable in {len(fishable)} of {format_count(len(tissues), 'tissue')}."
    if reader.manifest["parameters"]["find_bait"] and (tissues["core"] != "").any():
        text = f"“{bait}” was replaced by a core wherever it has one."
    if fishable.empty or "discoveries" not in tissues:
        return text
    if not fishable["discoveries"].any():
        return f"{text} No gene is a discovery."
    stability = _format_stability(reader, bait, fishable["tissue"])
    return f"{text} {_format_discoveries(rank_discoveries(reader, bait), gene_limit)} {stability}"


def _format_discoveries(genes: pd.DataFrame, gene_limit: int) -> str:
    """Return a sentence that counts the discoveries `genes`, and names the first `gene_limit`.

    It also counts those that are in several tissues, specific to one, or anticorrelated with the
    bait.
    """
    counts = {
        "found in more than one tissue": np.sum(genes["pattern"] == Pattern.SHARED),
        "specific to a tissue by a test of the difference": np.sum(
            genes["pattern"] == Pattern.SPECIFIC
        ),
        "opposed to the bait": np.sum(genes.get("direction", 1) < 0),
    }
    breakdown = "; ".join(f"{label}: {number:,}" for label, number in counts.items() if number)
    total = format_count(len(genes), "gene") + (f" ({breakdown})" if breakdown else "")
    return f"It caught {total}, led by {format_gene_names(genes.head(gene_limit))}."


def _format_stability(reader: ResultReader, bait: str, tissues: pd.Series) -> str:
    """Return a sentence on the fraction of discoveries that persist with perturbed bait or samples.

    It gives the mean and the minimum for the bait set `bait` over the tissues named in `tissues`,
    or says that stability was not tested.
    """
    rows = read_bait_rows(reader, "stability_summary", [bait])
    if rows.empty:
        return "Stability was not tested."
    rows = rows[(rows["scenario"] != "reseed") & rows["tissue"].isin(tissues)]
    rows = rows.dropna(subset="discoveries_kept")
    worst = rows.loc[rows["discoveries_kept"].idxmin()]
    return (
        f"With the bait or the samples perturbed, {rows['discoveries_kept'].mean():.1%} of a "
        f"tissue's discoveries hold on average, and at worst {worst['discoveries_kept']:.1%} "
        f"({worst['tissue']}, with {SCENARIOS[worst['scenario']]})."
    )
