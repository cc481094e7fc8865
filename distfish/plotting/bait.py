"""Plots that show whether the bait forms a cluster, for runs of `fish`, `sweep` and `probe`."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from distfish.analyses.fishing.probe import MIN_JACCARD
from distfish.plotting import canvas
from distfish.plotting.canvas import BLUE, GREY, ORANGE, RED
from distfish.plotting.cores import read_tissue_cores
from distfish.plotting.selection import NothingToDrawError, Run, select_bait_set, select_pair


def embedding(
    results: Run, *, bait_set: str | None = None, tissue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the bait among the random genes of one sub-pool, as in GeneFishing's Figure 1.

    Each point is a gene, at its first two spectral coordinates. A fishable bait forms a cluster
    that few random genes join. If only a core of the bait clusters, the plot shows that core.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish`, :func:`~distfish.sweep` or :func:`~distfish.probe`, or the
        path or URI of its directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    tissue
        The name of a tissue. By default, the one in which the bait set's result is strongest.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` or ``tissue`` is unknown, or has no rows in the table ``embedding``.

    Examples
    --------
    .. code-block:: python

        results = distfish.probe("tissues/", bait="cholesterol")
        ax = distfish.plot.embedding(results, tissue="liver")
    """
    selection = select_pair(results, bait_set, tissue)
    genes = selection.read("embedding")
    ax = canvas.prepare_axes(ax, selection.format_title())
    cores = read_tissue_cores(selection.results.source, selection.bait_set)
    subject = "core" if selection.tissue in cores else "bait"
    is_bait = genes["bait"]
    is_in_cluster = genes["cluster"] == genes["cluster"][is_bait].mode().iloc[0]
    for label, points, colour, marker in (
        ("random, elsewhere", genes[~is_bait & ~is_in_cluster], GREY, "."),
        (f"random, in the {subject}'s cluster", genes[~is_bait & is_in_cluster], ORANGE, "s"),
        (subject, genes[is_bait], BLUE, "^"),
    ):
        label = f"{label} ({len(points)})"
        ax.scatter(points["x"], points["y"], 22, colour, marker=marker, alpha=0.8, label=label)
    ax.set(xlabel="First spectral coordinate", ylabel="Second spectral coordinate")
    ax.locator_params(nbins=6)
    canvas.add_legend(ax)
    return ax


def bait_correlations(
    results: Run, *, bait_set: str | None = None, tissue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the correlations between the bait's genes, as in GeneFishing's Figure 4B.

    The heat map has at most 100 genes, in descending order of their summed absolute correlations.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish`, :func:`~distfish.sweep` or :func:`~distfish.probe`, or the
        path or URI of its directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    tissue
        The name of a tissue. By default, the one in which the bait set's result is strongest.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` or ``tissue`` is unknown, or has no rows in the table ``bait_correlations``.

    Examples
    --------
    .. code-block:: python

        results = distfish.probe("tissues/", bait="cholesterol")
        ax = distfish.plot.bait_correlations(results, tissue="liver")
    """
    selection = select_pair(results, bait_set, tissue)
    pairs = selection.read("bait_correlations")
    gene_count = math.isqrt(len(pairs))  # A pivot would fail if two genes have the same symbol.
    names = pairs["other"].to_numpy()[:gene_count]
    values = pairs["correlation"].to_numpy().reshape(gene_count, gene_count)
    order = np.argsort(-np.abs(values).sum(axis=0), kind="stable")
    table = pd.DataFrame(values, names, names).iloc[order, order]
    return canvas.draw_heat_map(ax, table, selection.format_title(), "Correlation", (-1, 1))


def fishability(results: Run, *, bait_set: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the bait's tightness against its Jaccard index, as in GeneFishing's Figure 4A.

    Each tissue has one point for the whole bait, and a grey cross for random baits. The dotted line
    is the minimum Jaccard index of a fishable bait.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish`, :func:`~distfish.sweep` or :func:`~distfish.probe`, or the
        path or URI of its directory.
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
        If ``bait_set`` is unknown, or the whole bait was not probed in any tissue.

    Examples
    --------
    .. code-block:: python

        results = distfish.probe("tissues/", bait="cholesterol")
        ax = distfish.plot.fishability(results)
    """
    selection = select_bait_set(results, bait_set)
    tissues = selection.results.presenter.rank_pairs(selection.bait_set)
    if "jaccard" not in tissues or tissues["jaccard"].isna().all():
        raise NothingToDrawError(f"No tissue has a probe of all genes of {selection.bait_set!r}.")
    tissues = tissues.dropna(subset="jaccard").sort_values("tightness")
    labelled = tissues if len(tissues) <= canvas.MAX_LABELS else tissues.head(0)
    width, height = canvas.measure_labels(labelled["tissue"])
    title = canvas.format_label(selection.bait_set)
    ax = canvas.prepare_axes(ax, title, 4.8 + width, max(3.9, height + 1.2))
    controls = tissues["random_jaccard"], tissues["random_tightness"]
    ax.scatter(*controls, 20, GREY, marker="x", linewidths=1, label="random baits")
    for is_fishable, colour, marker in ((False, RED, "v"), (True, BLUE, "o")):
        rows = tissues[tissues["fishable"] == is_fishable]
        label = f"{'fishable' if is_fishable else 'not fishable'} ({len(rows)})"
        ax.scatter(rows["jaccard"], rows["tightness"], 28, colour, marker=marker, label=label)
    ax.axvline(MIN_JACCARD, **canvas.GUIDE_STYLE)
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 6), ylim=(0, None))
    ax.set_xlabel("Jaccard index of the bait and its cluster")
    ax.set_ylabel("Tightness (lower is tighter)")
    # The points concentrate in two corners, so the labels form a column, ordered by tightness.
    line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "relpos": (0, 0.5), "patchA": None}
    for index, row in enumerate(labelled.itertuples()):
        ax.annotate(
            canvas.format_label(row.tissue),
            (row.jaccard, row.tightness),
            (1.08, (index + 0.5) / len(labelled)),
            textcoords="axes fraction",
            arrowprops=line,
            color=BLUE if row.fishable else RED,
            fontstyle="normal" if row.fishable else "italic",
            fontsize=8,
            va="center",
            zorder=0,
        )
    canvas.add_legend(ax, 3)
    return ax
