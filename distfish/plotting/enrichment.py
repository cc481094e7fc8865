"""Plots of the gene sets that are over-represented among a run's best genes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from distfish.core.genes import get_directed_names
from distfish.plotting import canvas
from distfish.plotting.cores import read_cores
from distfish.plotting.selection import Run, Selection, filter_rows, select_bait_set

_FDR = 0.05
_SCORE_LABEL = "−log10 q"


def enrichment(
    results: Run,
    *,
    bait_set: str | None = None,
    tissue: str | None = None,
    method: str | None = None,
    sets: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """Plot the most enriched gene sets of one tissue, as bars of −log10 q.

    A bar is blue if q ≤ 0.05, and its label is the overlap over the size of the set. "(against)"
    marks enrichment among the genes that are anticorrelated with the bait.

    Parameters
    ----------
    results
        A run that was passed to :func:`~distfish.enrich`, or the path or URI of its directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    tissue
        The name of a tissue. By default, the one with the lowest q-value; tissues in which only a
        core was fished come last.
    method
        The method whose gene lists were tested. By default, the one with the lowest q-value.
    sets
        The maximum number of gene sets to show.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set``, ``tissue`` or ``method`` is unknown, or has no rows in the table
        ``enrichment``.

    Examples
    --------
    .. code-block:: python

        results = distfish.enrich("run", gene_sets="pathways.gmt")
        ax = distfish.plot.enrichment(results, tissue="liver", sets=10)
    """
    selection = select_bait_set(results, bait_set)
    tests = _read_top_sets(selection, sets, tissue, method)
    selection = selection._replace(tissue=tests["tissue"].iloc[0])
    tests = filter_rows(tests, "tissue", selection.tissue)
    width, height = canvas.measure_labels(tests["gene_set"])
    title = f"{selection.format_title()}\n({tests['method'].iloc[0]})"
    ax = canvas.prepare_axes(ax, title, 4 + width, 1.4 + 1.3 * height)
    colours = np.where(tests["q_value"] <= _FDR, canvas.BLUE, canvas.GREY)
    bars = ax.barh(range(len(tests)), _compute_scores(tests["q_value"]), color=colours)
    labels = tests["overlap"].astype(str) + "/" + tests["size"].astype(str)
    ax.bar_label(bars, labels, size=7, padding=2)
    ax.axvline(-np.log10(_FDR), **canvas.GUIDE_STYLE)
    canvas.label_rows(ax, tests["gene_set"])
    ax.margins(x=0.15)
    ax.set(xlabel=f"{_SCORE_LABEL} (dotted: q = {_FDR})", xlim=(0, None))
    return ax


def enrichment_across_tissues(
    results: Run,
    *,
    bait_set: str | None = None,
    method: str | None = None,
    sets: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Plot the most enriched gene sets in every tissue, as a heat map of −log10 q.

    Tissues are in the order of the table ``enrichment_clusters``, so similar ones are adjacent. A
    dot marks q ≤ 0.05, and a grey cell a set that was not tested in that tissue.

    Parameters
    ----------
    results
        A run that was passed to :func:`~distfish.enrich`, or the path or URI of its directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    method
        The method whose gene lists were tested. By default, the one with the lowest q-value.
    sets
        The maximum number of gene sets to show. They are chosen by their best rank in any tissue.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` or ``method`` is unknown, or has no rows in the table ``enrichment``.

    Examples
    --------
    .. code-block:: python

        results = distfish.enrich("run", gene_sets="pathways.gmt")
        ax = distfish.plot.enrichment_across_tissues(results, sets=30)
    """
    selection = select_bait_set(results, bait_set)
    top_sets = _read_top_sets(selection, sets, None, method)
    method = top_sets["method"].iloc[0]
    names = top_sets.sort_values("rank", kind="stable")["gene_set"].unique()[:sets]
    tests = filter_rows(_read_tests(selection), "method", method)
    tests = tests[tests["gene_set"].isin(names)]
    q_values = tests.pivot(index="tissue", columns="gene_set", values="q_value")[names]
    clusters = selection.results.table("enrichment_clusters", bait_set=selection.bait_set)
    positions = clusters[clusters["method"] == method].set_index("tissue")["position"]
    q_values = q_values.loc[positions.reindex(q_values.index).sort_values(kind="stable").index]
    cores = read_cores(selection.results.source, selection.bait_set)
    # Gene sets become the rows, because they have the longer names.
    q_values = q_values.rename({tissue: f"{tissue} (core only)" for tissue in cores}).T
    scores = _compute_scores(q_values)
    title = f"{canvas.format_label(selection.bait_set)}\n({method})"
    ax = canvas.draw_heat_map(ax, scores, title, _SCORE_LABEL, (0, max(2, scores.max(axis=None))))
    y, x = np.nonzero(q_values.to_numpy() <= _FDR)
    ax.scatter(x, y, 12, "white", edgecolors=canvas.DARK, linewidths=0.5)
    return ax


def _read_top_sets(
    selection: Selection, top: int, tissue: str | None, method: str | None
) -> pd.DataFrame:
    """Return the ``top`` enriched gene sets of ``tissue`` (None for each), sorted by q-value.

    Tissues in which only a core of the bait was fished come last. The rows are of one ranking
    method: ``method`` or, if it is None, that of the first row.
    """
    tests = filter_rows(_read_tests(selection, top), "tissue", tissue)
    cores = read_cores(selection.results.source, selection.bait_set)
    tests = filter_rows(tests.assign(from_core=tests["tissue"].isin(cores)), "method", method)
    tests = tests.sort_values(["from_core", "q_value", "rank"])
    return filter_rows(tests, "method", tests["method"].iloc[0])


def _read_tests(selection: Selection, top: int | None = None) -> pd.DataFrame:
    """Return the `enrichment` rows up to rank `top`, with the direction as part of `gene_set`.

    Enrichment among the genes that are anticorrelated with the bait is a separate result.
    """
    tests = selection.read("enrichment", top=top)
    return tests.assign(
        gene_set=get_directed_names(tests.assign(symbol=None, gene=tests["gene_set"]))
    )


def _compute_scores(q_values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Return −log10 of `q_values`, clipped so that q = 0 gives a finite score."""
    return -np.log10(q_values.clip(lower=np.finfo(float).tiny))
