"""Plots of capture frequency rates (CFRs) and their stability, for runs of `fish` and `sweep`."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from distfish.analyses.fishing.across import rank_discoveries
from distfish.analyses.fishing.differences import Pattern
from distfish.analyses.fishing.options import INITIAL_ROUND_COUNT
from distfish.analyses.fishing.stability import SCENARIOS
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex, format_examples, get_directed_names
from distfish.plotting import canvas
from distfish.plotting.selection import Run, Selection, filter_rows, select_bait_set, select_pair


def cfr_histogram(
    results: Run, *, bait_set: str | None = None, tissue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a histogram of the capture frequency rates (CFRs), as in GeneFishing's Figure 2A.

    The count of candidates is on a log scale. Discoveries are red, or dark grey if they are
    anticorrelated with the bait.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish` or :func:`~distfish.sweep`, or the path or URI of its
        directory.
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
        If ``bait_set`` or ``tissue`` is unknown, or the bait set was not fished in the tissue.

    Examples
    --------
    .. code-block:: python

        results = distfish.fish("tissues/", bait="cholesterol")
        ax = distfish.plot.cfr_histogram(results, tissue="liver")
    """
    selection = select_pair(results, bait_set, tissue)
    genes = selection.read("cfr")
    ax = canvas.prepare_axes(ax, selection.format_title())
    # Bins span equally many possible CFRs. Otherwise, few rounds would give alternating heights.
    round_count = selection.results.run["parameters"]["rounds"] or INITIAL_ROUND_COUNT
    step = max(1, round_count // 50)
    capture_edges = np.append(np.arange(0, round_count + 1 - step // 2, step), round_count + 1)
    edges = (capture_edges - 0.5) / round_count
    discoveries = genes["cfr"][genes["discovery"]]
    opposing = genes["cfr"][genes["discovery"] & (genes.get("direction", 1) < 0)]
    ax.hist(genes["cfr"], edges, color=canvas.SKY, label=f"candidates ({len(genes):,})")
    ax.hist(discoveries, edges, color=canvas.RED, label=f"discoveries ({len(discoveries):,})")
    if len(opposing):
        label = f"of them against the bait ({len(opposing):,})"
        ax.hist(opposing, edges, color=canvas.DARK, label=label)
    ax.set(yscale="log", ylim=(0.7, 1.5 * len(genes)), xlabel="CFR", ylabel="Genes (log scale)")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.minorticks_off()
    canvas.add_legend(ax)
    return ax


def stability(
    results: Run,
    *,
    bait_set: str | None = None,
    tissue: str | None = None,
    scenario: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the CFRs of perturbed runs against the original CFRs, as in GeneFishing's Figure 2C.

    Each point is a candidate in one replicate. Stable candidates lie on the diagonal.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish` or :func:`~distfish.sweep` with ``stability=True``, or the
        path or URI of its directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    tissue
        The name of a tissue. By default, the one in which the bait set's result is strongest.
    scenario
        The only perturbation to show: ``"reseed"``, ``"bait_noise"``, ``"bait_subset"`` or
        ``"sample_subsample"``. By default, all are shown.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set``, ``tissue`` or ``scenario`` is unknown, or has no rows in the table
        ``stability``.

    Examples
    --------
    .. code-block:: python

        results = distfish.fish("liver.tsv", bait="cholesterol", stability=True)
        ax = distfish.plot.stability(results, scenario="bait_noise")
    """
    selection = select_pair(results, bait_set, tissue)
    perturbed = filter_rows(selection.read("stability"), "scenario", scenario)
    original = selection.read("cfr", columns=["gene", "cfr"]).set_index("gene")["cfr"]
    points = perturbed.assign(original=perturbed["gene"].map(original))
    points = points.dropna().drop_duplicates(["scenario", "original", "cfr"])
    ax = canvas.prepare_axes(ax, selection.format_title())
    for name, rows in points.groupby("scenario"):
        index = SCENARIOS.index(name)
        style = canvas.get_style(index) | canvas.POINT_STYLE
        # Milder scenarios are drawn on top: they scatter less, and would be hidden.
        zorder = 1 - index / 10
        ax.plot(rows["original"], rows["cfr"], **style, alpha=0.7, zorder=zorder, label=name)
    ax.axline((0, 0), (1, 1), **canvas.GUIDE_STYLE)
    ax.set(xlabel="CFR", ylabel="CFR when perturbed")
    canvas.add_legend(ax)
    return ax


def across_tissues(
    results: Run,
    *,
    bait_set: str | None = None,
    genes: int | Sequence[str] = 60,
    ax: Axes | None = None,
) -> Axes:
    """Plot a heat map of genes' CFRs in each fishable tissue, as in GeneFishing's Figure 4C.

    A dot marks a discovery, and a triangle one that is anticorrelated with the bait. A grey cell
    means that the gene is not a candidate in that tissue. Tissues in which only a core was fished
    are shown only if the bait set is fishable in no tissue.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish` or :func:`~distfish.sweep`, or the path or URI of its
        directory.
    bait_set
        The name of a bait set. By default, the one with the strongest result.
    genes
        The ids or symbols of the genes to show, or a number of discoveries. With a number, the
        discoveries of the most tissues are left of an orange line. Right of it are tissue-specific
        ones: up to half of ``genes``, or more if there are too few others.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait_set`` is unknown, ``genes`` is a number and there are no discoveries, or a gene in
        ``genes`` has no CFR in any tissue.

    Examples
    --------
    .. code-block:: python

        results = distfish.fish("tissues/", bait="cholesterol")
        ax = distfish.plot.across_tissues(results, genes=["GLO1", "TDRKH"])
    """
    selection = select_bait_set(results, bait_set)
    tissues, title = selection.select_fished_tissues()
    if isinstance(genes, int | Integral):
        columns, subtitle = _select_discoveries(selection, tissues, int(genes))
    else:
        columns = _find_candidates(selection, genes)
        subtitle = "chosen genes"
    rows = selection.read("cfr", genes=columns["gene"].tolist())
    rows["sign"] = np.where(rows["discovery"], rows.get("direction", 1), 0)
    cells = rows.pivot(index="tissue", columns="gene", values=["cfr", "sign"]).reindex(tissues)
    cfr = (
        cells["cfr"].reindex(columns=columns["gene"]).set_axis(get_directed_names(columns), axis=1)
    )
    ax = canvas.draw_heat_map(ax, cfr, f"{title}\n{subtitle}", "CFR", (0, 1))
    for sign, marker, size in ((1, "o", 5), (-1, "v", 14)):
        y, x = np.nonzero(cells["sign"].reindex(columns=columns["gene"]).eq(sign).to_numpy())
        ax.scatter(x, y, size, "white", marker=marker, linewidths=0)
    specific_count = np.sum(columns.get("pattern") == Pattern.SPECIFIC)
    if 0 < specific_count < len(columns):
        ax.axvline(len(columns) - specific_count - 0.5, color=canvas.ORANGE, linewidth=2)
    return ax


def _select_discoveries(
    selection: Selection, tissues: pd.Index, count: int
) -> tuple[pd.DataFrame, str]:
    """Return up to ``count`` discovered genes for a heat map, and a subtitle that counts them.

    The genes discovered in the most tissues come first. Tissue-specific genes follow, up to half of
    ``count`` or more if the others are too few: they are picked round-robin from ``tissues``, and
    sorted in that order. Raise ``NothingToDrawError`` if there are no discoveries.
    """
    selection.read("cfr", columns=["gene"], where="discovery")  # Raises if there are none.
    genes = rank_discoveries(selection.results.source, selection.bait_set)
    specific = genes[genes["pattern"] == Pattern.SPECIFIC]
    others = genes.drop(specific.index)
    tissue_ranks = specific.groupby("tissues").cumcount().sort_values(kind="stable")
    picked = specific.loc[tissue_ranks.index[: max(count // 2, count - len(others))]]
    picked = picked.sort_values("tissues", key=tissues.get_indexer, kind="stable")
    rows = pd.concat([others.head(count - len(picked)), picked])
    return rows, f"{len(rows)} of {len(genes):,} discoveries; {len(specific):,} are specific"


def _find_candidates(selection: Selection, names: Sequence[str]) -> pd.DataFrame:
    """Return the `gene` and `symbol` of `names`, a sequence or a comma-separated string, in order.

    Raise `InputError` if `names` is empty, or one of them is not a candidate in any tissue.
    """
    candidates = selection.read("cfr", columns=["gene", "symbol"]).drop_duplicates("gene")
    query = BaitSet.from_names("genes", names.split(",") if isinstance(names, str) else names)
    match = GeneIndex(candidates).match_bait(query)
    if match.missing_genes or not match.gene_rows:
        raise InputError(
            "No tissue has a CFR for "
            f"{format_examples(match.missing_genes) or 'an empty list of `genes`'}. Bait genes "
            "have none, nor have genes that are absent or not expressed."
        )
    return candidates.iloc[list(dict.fromkeys(match.gene_rows.values()))]
