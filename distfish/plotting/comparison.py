"""Plots that compare methods and tissues."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from distfish.analyses.evaluation import overlap as shared_genes
from distfish.core.schemas import OVERALL
from distfish.plotting import canvas
from distfish.plotting.selection import (
    NothingToDrawError,
    Run,
    Selection,
    filter_rows,
    select_bait_set,
)
from distfish.results import open_results


def overlap(results: Run, *, bait_set: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot how many top genes two tissues share, as in GeneFishing's Figure 2B.

    Each method has one line: the mean over pairs of tissues. If there is only one method, its range
    is shaded. Of a fishing run, only the fishable tissues are used or, if there are none, the
    tissues with a core.

    Parameters
    ----------
    results
        A run with gene lists in two tissues or more, or the path or URI of its directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` is unknown, or has gene lists in fewer than two tissues.

    Examples
    --------
    .. code-block:: python

        results = distfish.rank("tissues/", bait="cholesterol", method=["consensus", "mean"])
        ax = distfish.plot.overlap(results)
    """
    selection = select_bait_set(results, bait_set)
    tissues, title = selection.select_fished_tissues()
    max_top = shared_genes.LIST_LENGTHS[-1]
    genes = selection.results.presenter.read_top_genes(selection.bait_set, None, max_top)
    genes = genes[genes["tissue"].isin(tissues)]
    if genes["tissue"].nunique() < 2:
        raise NothingToDrawError(f"{selection.bait_set!r} needs gene lists in two tissues or more.")
    ax = canvas.prepare_axes(ax, f"{title}\nin {genes['tissue'].nunique()} tissues", 5, 4.4)
    pairs = shared_genes.compute_overlap(genes)
    for method, rows in pairs.groupby("method"):
        counts = rows.groupby("top")["shared"]
        style = _get_method_style(method, pairs)
        ax.plot(counts.mean(), **style, markersize=4, label=method)
        if pairs["method"].nunique() == 1:
            low, high = counts.min(), counts.max()
            ax.fill_between(low.index, low, high, color=style["color"], alpha=0.2)
    ax.axline((0, 0), slope=1, **canvas.GUIDE_STYLE, label="identical lists")
    ax.set(xlabel="Top genes of each tissue", ylabel="Genes that two tissues share")
    ax.set(xlim=(0, None), ylim=(0, max_top * 1.03))
    canvas.add_legend(ax, 3)
    return ax


def recovery(
    results: Run, *, bait_set: str | None = None, tissue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the held-out genes among each method's top genes, as in GeneFishing's Figure 5.

    A solid line is a method's mean over tissues, and a dashed line its pooled list of all tissues.
    The dotted line is the count that is expected by chance.

    Parameters
    ----------
    results
        A run of :func:`~distfish.evaluate`, or the path or URI of its directory.
    bait_set
        The name of a gene set. By default, the one with the strongest result.
    tissue
        The only tissue to show. By default, the mean over tissues is shown.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` or ``tissue`` is unknown, or has no rows in the table ``recovery_curve``.

    Examples
    --------
    .. code-block:: python

        results = distfish.evaluate("tissues/", gene_sets="pathways.gmt")
        ax = distfish.plot.recovery(results)
    """
    selection = select_bait_set(results, bait_set)
    curves = filter_rows(selection.read("recovery_curve"), "tissue", tissue)
    tissue_count = curves["tissue"][curves["tissue"] != OVERALL].nunique()
    title = canvas.format_title(selection.bait_set, curves["tissue"].iloc[0])
    if tissue_count > 1:
        title = f"{canvas.format_label(selection.bait_set)}\nmean of {tissue_count} tissues"
    ax = canvas.prepare_axes(ax, title, 5, 4.4)
    for (method, is_pooled), rows in curves.groupby(["method", curves["tissue"] == OVERALL]):
        if is_pooled and tissue_count == 1:
            continue  # The pooled list equals that of the only tissue.
        ax.plot(
            rows.groupby("top")["found"].mean(),
            **_get_method_style(method, curves),
            markersize=4,
            markevery=0.15,
            linestyle="--" if is_pooled else "-",
            label=f"{method}, pooled" if is_pooled else method,
        )
    ax.plot(curves.groupby("top")["expected"].mean(), **canvas.GUIDE_STYLE, label="chance")
    ax.set(xscale="log", xlabel="Top genes (log scale)", ylabel="Held-out genes among them")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    canvas.add_legend(ax, 3)
    return ax


def methods(results: Run, *, ax: Axes | None = None) -> Axes:
    """Plot each method's average precision, as a mean over the gene sets.

    Each method has one row, best first, with a point for each tissue and one for the pooled list.
    The dotted line is the precision that is expected by chance.

    Parameters
    ----------
    results
        A run of :func:`~distfish.evaluate`, or the path or URI of its directory.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If the run has no rows in the table ``methods``.

    Examples
    --------
    .. code-block:: python

        results = distfish.evaluate("tissues/", gene_sets="pathways.gmt")
        ax = distfish.plot.methods(results)
    """
    means = Selection(open_results(results), OVERALL, None).read("methods")
    is_pooled = means["tissue"] == OVERALL
    precisions = means[~is_pooled].groupby("method")["average_precision"].mean()
    names = precisions.sort_values(ascending=False).index
    title = f"Mean of {means['gene_sets'].max()} gene sets"
    ax = canvas.prepare_axes(ax, title, 5.6, 1.8 + 2 * canvas.measure_labels(names)[1])
    groups = {"one tissue": means[~is_pooled], "tissues pooled": means[is_pooled]}
    for index, (label, rows) in enumerate(groups.items()):
        x, y = rows["average_precision"], names.get_indexer(rows["method"])
        ax.plot(x, y, **canvas.get_style(index), ls="", alpha=0.7, label=label)
    ax.axvline(means["chance"].mean(), **canvas.GUIDE_STYLE, label="chance")
    canvas.label_rows(ax, names)
    ax.set(xlabel="Average precision", xlim=(0, None))
    canvas.add_legend(ax, 3)
    return ax


def weights(results: Run, *, bait_set: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each tissue's weight in a consensus ranking, as bars in descending order.

    Parameters
    ----------
    results
        A run of :func:`~distfish.rank` or :func:`~distfish.evaluate`, or the path or URI of its
        directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` is unknown, or has no rows in the table ``weights``.

    Examples
    --------
    .. code-block:: python

        results = distfish.rank("tissues/", bait="cholesterol")
        ax = distfish.plot.weights(results)
    """
    selection = select_bait_set(results, bait_set)
    tissues = selection.read("weights").sort_values("weight", ascending=False)
    width, height = canvas.measure_labels(tissues["tissue"])
    ax = canvas.prepare_axes(ax, canvas.format_label(selection.bait_set), 4 + width, 1.2 + height)
    ax.barh(range(len(tissues)), tissues["weight"], color=canvas.BLUE)
    canvas.label_rows(ax, tissues["tissue"])
    ax.set(xlabel="Weight in the consensus")
    return ax


def _get_method_style(method: str, rows: pd.DataFrame) -> dict[str, Any]:
    """Return the ``color`` and ``marker`` of the ranking ``method`` in a plot of ``rows``.

    They follow from its alphabetical index among the methods of ``rows``. "control" is grey.
    """
    if method == "control":
        return {"color": canvas.GREY, "marker": "x"}
    return canvas.get_style(sorted(set(rows["method"]) - {"control"}).index(method))
