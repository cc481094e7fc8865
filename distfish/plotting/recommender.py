"""Plots of the Gene Recommender."""

import numpy as np
from matplotlib.axes import Axes

from distfish.analyses.recommender.tables import OUTLIER_PERCENTILE
from distfish.core.genes import get_gene_names
from distfish.plotting import canvas
from distfish.plotting.canvas import BLUE, DARK, GREY, RED
from distfish.plotting.selection import NothingToDrawError, Run, select_pair


def experiment_scores(
    results: Run, *, bait_set: str | None = None, tissue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a histogram of the experiment scores Z_E, as in the Gene Recommender's Figure 1.

    Bars count the experiments for the query, and dots give the mean count for random queries. The
    experiments beyond the dotted thresholds are used to score genes.

    Parameters
    ----------
    results
        A run of :func:`~distfish.recommend`, or the path or URI of its directory.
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
        If ``bait_set`` or ``tissue`` is unknown, or has no rows in the table
        ``experiment_histogram``.

    Examples
    --------
    .. code-block:: python

        results = distfish.recommend("compendium.tsv", bait="query.txt")
        ax = distfish.plot.experiment_scores(results)
    """
    selection = select_pair(results, bait_set, tissue)
    counts = selection.read("experiment_histogram")
    threshold = selection.read("queries")["threshold"].iloc[0]
    ax = canvas.prepare_axes(ax, selection.format_title())
    ax.bar(counts["z_score"], counts["query"], 1, color=canvas.SKY, label="query")
    if counts["random"].notna().any():
        ax.plot(counts["z_score"], counts["random"], ".", color=DARK, label="random queries, mean")
    if np.isfinite(threshold):
        ax.axvline(-threshold, **canvas.GUIDE_STYLE)
        ax.axvline(threshold, **canvas.GUIDE_STYLE, label=f"threshold ±{threshold:.3g}")
    limit = counts["z_score"][counts["query"] + counts["random"].fillna(0) >= 0.5].abs().max() + 1
    ax.set(xlim=(-limit, limit), xlabel="Experiment score", ylabel="Experiments")
    canvas.add_legend(ax)
    return ax


def leave_one_out(
    results: Run, *, bait_set: str | None = None, tissue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each query gene's leave-one-out percentile, as in the Gene Recommender's Figure 2.

    The percentile is that of the gene in a search with the other query genes; 100 is best. Outliers
    are red. The grey band is the interquartile range for the genes of random queries.

    Parameters
    ----------
    results
        A run of :func:`~distfish.recommend`, or the path or URI of its directory.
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
        If ``bait_set`` or ``tissue`` is unknown, or has no rows in the table ``leave_one_out``.

    Examples
    --------
    .. code-block:: python

        results = distfish.recommend("compendium.tsv", bait="query.txt")
        ax = distfish.plot.leave_one_out(results)
    """
    selection = select_pair(results, bait_set, tissue)
    rows = selection.read("leave_one_out")
    query = rows[rows["replicate"] == 0].sort_values("percentile", ascending=False)
    names = get_gene_names(query) + np.where(query["rank"].isna(), " (no rank)", "")
    width, height = canvas.measure_labels(names)
    ax = canvas.prepare_axes(ax, selection.format_title(), 4 + width, max(3.9, 1.6 + height))
    is_outlier = query["outlier"].to_numpy()
    x, y = query["percentile"], np.arange(len(query))
    ax.plot(x[~is_outlier], y[~is_outlier], "o", color=BLUE, label="belongs")
    ax.plot(x[is_outlier], y[is_outlier], "v", color=RED, label="outlier")
    random_percentiles = rows["percentile"][rows["replicate"] > 0].dropna()
    if len(random_percentiles):
        quartiles = random_percentiles.quantile([0.25, 0.75])
        ax.axvspan(*quartiles, color=GREY, alpha=0.25, lw=0, label="random queries, middle half")
    ax.axvline(OUTLIER_PERCENTILE, **canvas.GUIDE_STYLE)
    canvas.label_rows(ax, names)
    ax.set(xlim=(-3, 103), xlabel="Percentile when left out (100 is best)")
    canvas.add_legend(ax)
    return ax


def hit_list(
    results: Run,
    *,
    bait_set: str | None = None,
    tissue: str | None = None,
    experiments: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """Plot a heat map of the best genes and the query genes in the strongest experiments.

    Rows are genes in order of rank, and ● marks those of the query. Columns are the strongest of
    the experiments that were used to score genes, in order of the query's profile.

    Parameters
    ----------
    results
        A run of :func:`~distfish.recommend`, or the path or URI of its directory. The plot shows
        values of single samples, so a run with ``out`` needs ``per_sample=True``.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    tissue
        The name of a tissue. By default, the one in which the bait set's result is strongest.
    experiments
        The maximum number of experiments to show.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` or ``tissue`` is unknown, or has no rows in the table ``contributions``.

    Examples
    --------
    .. code-block:: python

        results = distfish.recommend("compendium.tsv", bait="query.txt")
        ax = distfish.plot.hit_list(results, experiments=30)
    """
    selection = select_pair(results, bait_set, tissue)
    tables = selection.results.tables
    if "experiments" in tables and "contributions" not in tables:
        raise NothingToDrawError(
            "This plot draws values of single samples, which this run did not store. Run "
            "`recommend` again with --per-sample and a new --out, or in Python without `out`."
        )
    rows = selection.read("contributions")
    used = selection.read("experiments", where="used")
    columns = used[used["experiment"].isin(rows["experiment"])].head(experiments)
    genes = rows.drop_duplicates("gene").sort_values("rank")
    values = rows.pivot_table("value", "gene", "experiment", dropna=False)
    values = values.reindex(genes["gene"], columns=columns.sort_values("profile")["experiment"])
    prefixes = np.where(genes["bait"], "● ", "")
    values.index = prefixes + get_gene_names(genes) + " (" + genes["rank"].astype(str) + ")"
    title = f"{selection.format_title()}\n{len(columns)} of {len(used):,} chosen experiments"
    limit = max(1, rows["value"].abs().max())
    ax = canvas.draw_heat_map(ax, values, title, "Normalised expression", (-limit, limit))
    ax.set(ylabel="Gene (rank); ● is in the query")
    return ax
