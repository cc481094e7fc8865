"""The results of one bait set by tissue: a table of all tissues, and a view of each."""

import math
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.comparison.tables import REST
from distfish.analyses.fishing.probe import MIN_JACCARD
from distfish.core.diagnostics import read_diagnostics
from distfish.reporting import blocks
from distfish.reporting.blocks import Block, build_text, encode_values
from distfish.reporting.scores import GeneList
from distfish.results.formatting import read_bait_rows
from distfish.results.outcomes import explain_no_result, format_advice, format_statements
from distfish.results.presenters.fishing.cores import (
    format_core,
    format_larger_module_warning,
    format_whole_bait_failure,
)
from distfish.store.reader import ResultReader

MAX_POINTS = 150
"""The limit for each group of points in an embedding, and for a contrast's unchanged genes."""
_COLUMNS = (
    "tissue samples baits_found fishable jaccard discoveries opposing core_discoveries core "
    "coherent bait_support stands_out mean_percentile outcome"
)
_STATISTICS = (
    "samples genes units factors baits_found jaccard random_jaccard discoveries core_jaccard "
    "core_discoveries outlier_samples"
)
_BIN_COUNT = 10


def build_tissue_section(status: pd.DataFrame, is_sorted: bool) -> list[Block]:
    """Return the report's section "Tissues", with a table of one bait set's result in each.

    If several were probed, a chart shows the Jaccard index of the bait and its cluster in each.
    `status` has the bait set's rows of `Presenter.rank_pairs`. `is_sorted` says whether the
    strongest tissue is first in it, and affects only the table's note.
    """
    rows = _split_discoveries(status)
    rows["outcome"] = [_to_sentence_case(explain_no_result(row)) for row in status.itertuples()]
    if (rows["status"] == "pooled").any():  # No tissue was probed alone.
        rows = rows.drop(columns=["fishable", "opposing"])
    elif "discoveries" not in rows or not rows.get("opposing", pd.Series()).any():
        rows = rows.drop(columns="opposing", errors="ignore")
    note = "The strongest first. Open one to see more." if is_sorted else "Open one to see more."
    content = blocks.build_table("What each tissue gave", rows, _COLUMNS, note)
    if "jaccard" in rows and rows["jaccard"].count() > 1:
        rows = rows.dropna(subset="jaccard").set_index("tissue")
        rows = rows.sort_values("jaccard", ascending=False, kind="stable")
        title = "Where the bait forms a cluster"
        note = "Blue is fishable: it reaches the dotted line, and beats random baits."
        chart = blocks.build_bar_chart(title, note, "Jaccard index", rows["jaccard"])
        content.append(chart | {"guide": MIN_JACCARD, "faint": (~rows["fishable"]).tolist()})
    return blocks.build_section("Tissues", content)


def _split_discoveries(status: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `status` that counts the discoveries of whole baits and of cores apart.

    `discoveries` and `opposing` become missing where the whole bait is not fishable. The new column
    `core_discoveries` has the count where a core was fished.
    """
    if "discoveries" not in status:
        return status.copy()
    counts = status.filter(["discoveries", "opposing"]).astype("Int64")
    core_counts = counts["discoveries"].where(status["core"] != "")
    return status.assign(**counts.where(status["fishable"], axis=0), core_discoveries=core_counts)


def build_tissue_views(
    reader: ResultReader, bait_set: str, status: pd.DataFrame, lists: list[GeneList]
) -> list[dict[str, Any]]:
    """Return the JSON of `bait_set` in each tissue: statistics, charts, and why it has no list.

    `status` has the bait set's rows of `Presenter.rank_pairs`, and `lists` has its gene lists.
    Unfinished tissues come last.
    """
    points = read_bait_rows(reader, "embedding", [bait_set], columns=["bait", "cluster", "x", "y"])
    embeddings = dict(iter(points.groupby("tissue"))) if len(points) else {}
    contrast_reasons = _explain_missing_contrasts(reader, bait_set)
    no_list = "this run keeps " + ("no list for single tissues" if lists else "no list of genes")
    statistics = _split_discoveries(status).filter(_STATISTICS.split())
    columns = {name: encode_values(column) for name, column in statistics.items()}
    views = []
    for index, row in enumerate(status.itertuples()):
        has_core = bool(getattr(row, "core", ""))
        content = _build_remarks(row)
        if has_core:
            content.insert(0, build_text(_describe_core(reader, row), style="lead"))
        if row.tissue in embeddings:
            content.append(_plot_embedding(embeddings[row.tissue], "core" if has_core else "bait"))
        for gene_list in lists:
            if gene_list.tissue == row.tissue and gene_list.source.table == "cfr":
                content.append(_plot_cfr_histogram(gene_list))
            elif gene_list.tissue == row.tissue and gene_list.source.table == "differences":
                content.append(_plot_contrast(gene_list))
        is_pooled = row.status == "pooled"
        reason = "it was fished only in the pool" if is_pooled else explain_no_result(row)
        cells = {name: values[index] for name, values in columns.items()}
        if not cells.get("outlier_samples"):
            cells.pop("outlier_samples", None)
        view = {
            "name": row.tissue,
            "why": _to_sentence_case(reason or contrast_reasons.get(row.tissue, no_list)),
            "warning": "Not fishable here: do not trust it" if row.status == "forced" else "",
            "facts": cells if row.usable else {},
            "blocks": content,
        }
        views.append(view)
    reason = "It is not finished yet"
    for name in sorted(reader.manifest["tissues"].keys() - set(status["tissue"])):
        views.append({"name": name, "why": reason, "facts": {}, "blocks": [build_text(reason)]})
    return views


def _describe_core(reader: ResultReader, row: Any) -> str:
    """Return a paragraph on the core that replaced the whole bait in a `row` of `tissues`."""
    return (
        f"Here “{row.bait_set}” {format_whole_bait_failure(reader)}. The genes and figures below "
        f"are of {format_core(row)}. {format_larger_module_warning(row)}"
    ).rstrip()


def _to_sentence_case(clause: str) -> str:
    """Return `clause` with its first letter in upper case, and the others unchanged."""
    return clause[:1].upper() + clause[1:]


def _explain_missing_contrasts(reader: ResultReader, bait_set: str) -> dict[str, str]:
    """Return, by tissue, why `compare` has no list of differing genes for `bait_set` there.

    Either the tissue is the reference of the others, or its comparison has a stored reason.
    """
    rows = list(read_bait_rows(reader, "contrasts", [bait_set]).itertuples())
    references = {row.other: "it is the reference: see the other tissues" for row in rows}
    return references | {row.tissue: f"not compared, as {row.reason}" for row in rows if row.reason}


def _build_remarks(row: Any) -> list[Block]:
    """Return report paragraphs on one bait set in one tissue, from its `row` of `tissues`.

    They give the reason for a missing result, the notes on the data, and advice, where these exist.
    """
    reasons, notes = read_diagnostics(row, "reason"), read_diagnostics(row, "notes")
    outcome = _to_sentence_case(explain_no_result(row))
    lead = format_statements(reasons) or (f"{outcome}." if outcome else "")
    style = "" if row.status == "core" else "lead"
    paragraphs = [build_text(lead, style=style)] if lead else []
    if row.notes:
        paragraphs.append(build_text(f"Notes on the data: {format_statements(notes)}"))
    advice = format_advice([*reasons, *notes])
    if advice:
        paragraphs.append(build_text(f"For whoever runs the analysis: {advice}", style="note"))
    return paragraphs


def _subsample_points(points: np.ndarray) -> np.ndarray:
    """Return at most `MAX_POINTS` evenly spaced columns of `points`, shape (2, point_count)."""
    return points[:, :: math.ceil(points.shape[1] / MAX_POINTS) or 1]


def _plot_embedding(genes: pd.DataFrame, bait_label: str) -> Block:
    """Return a scatter plot block of one example clustering of the bait with random genes.

    `genes` has its rows of the table `embedding`. The points are grouped into the bait, the genes
    captured in its cluster, and the others. `bait_label` is "bait" or "core", for the captions.
    """
    is_bait, clusters, x, y = (genes[name].to_numpy() for name in ("bait", "cluster", "x", "y"))
    is_captured = clusters == np.bincount(clusters[is_bait] + 1).argmax() - 1
    masks = {
        "random genes": ~is_bait & ~is_captured,
        f"captured with the {bait_label}": ~is_bait & is_captured,
        bait_label: is_bait,
    }
    note = "One of the many small clusterings. A good bait lies apart from nearly all random genes."
    if any(mask.sum() > MAX_POINTS for mask in masks.values()):
        note += f" At most {MAX_POINTS} points of each kind are drawn."
    groups = {
        f"{name} ({mask.sum()})": _subsample_points(np.stack([x[mask], y[mask]]))
        for name, mask in masks.items()
    }
    axes = "First spectral coordinate", "Second spectral coordinate"
    return blocks.build_scatter_plot(f"The {bait_label} among random genes", note, axes, groups)


def _plot_cfr_histogram(gene_list: GeneList) -> Block:
    """Return a bar chart of the gene counts of `gene_list` in `_BIN_COUNT` equal bins of CFR."""
    rates = gene_list.rows["cfr"].to_numpy(np.float64)
    bin_indices = np.minimum(rates * _BIN_COUNT + 1e-6, _BIN_COUNT - 1).astype(int)
    labels = [f"CFR {n / _BIN_COUNT:.1f} to {(n + 1) / _BIN_COUNT:.1f}" for n in range(_BIN_COUNT)]
    counts = pd.Series(np.bincount(bin_indices, minlength=_BIN_COUNT), labels)
    title = "How often genes were captured"
    note = "In a sound run most genes are near 0, and a few near 1."
    return blocks.build_bar_chart(title, note, "Genes (log scale)", counts) | {"log": True}


def _plot_contrast(gene_list: GeneList) -> Block:
    """Return a scatter plot of each gene's correlation with the bait in two compared tissues."""
    points = gene_list.rows[["other_correlation", "correlation"]].to_numpy().T
    changed_indices = gene_list.discovery_indices
    unchanged = np.delete(points, changed_indices, axis=1)
    groups = {
        f"a sample of the other {unchanged.shape[1]:,}": _subsample_points(unchanged),
        f"changed ({len(changed_indices):,})": points[:, changed_indices],
    }
    other = "the rest" if gene_list.kind["other"] == REST else gene_list.kind["other"]
    title = f"Partners in {gene_list.tissue} and {other}"
    axes = f"Correlation in {other}", f"Correlation in {gene_list.tissue}"
    note = "Each point is a gene, placed by how it follows the bait on the two sides."
    return blocks.build_scatter_plot(title, note, axes, groups)
