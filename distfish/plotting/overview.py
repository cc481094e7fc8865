"""The heat map of discoveries by bait set and tissue."""

from collections import Counter
from itertools import chain, count
from string import ascii_letters

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm

from distfish.analyses.fishing.pathways import overview as overview_table
from distfish.core.errors import InputError
from distfish.core.schemas import OVERALL
from distfish.plotting import canvas
from distfish.plotting.selection import NothingToDrawError, Run
from distfish.results import open_results
from distfish.results.presenters.fishing.pathways import sort_tissues

_MAX_COLUMNS_WITH_COUNTS = 9
"""With more columns, a cell is too narrow for its count."""


def overview(results: Run, *, sets: int = 60, ax: Axes | None = None) -> Axes:
    """Plot a heat map of the number of discoveries by bait set and tissue.

    The pool, if there is one, is the first column. Within a column, bait sets with the same letter
    caught the same module. A grey cell is not fishable, and a number in brackets there counts the
    discoveries of a core. Bait sets that have only such discoveries come last.

    Parameters
    ----------
    results
        A run of :func:`~distfish.fish` or :func:`~distfish.sweep`, or the path or URI of its
        directory.
    sets
        The maximum number of bait sets to show. Those with the most discoveries are chosen.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``sets`` is less than 1, the run fished fewer than two bait sets, or no bait set has a
        discovery.

    Examples
    --------
    .. code-block:: python

        results = distfish.fish("tissues/", bait="pathways.gmt")
        ax = distfish.plot.overview(results, sets=30)
    """
    reader = open_results(results).source
    if sets < 1:
        raise InputError(f"`sets` must be at least 1; got {sets!r}.")
    if "cfr" not in reader.tables or len(reader.manifest["bait_sets"]) < 2:
        raise NothingToDrawError("This plot needs a run of `fish` with two bait sets or more.")
    rows = overview_table.load_overview(reader)
    tissues = sort_tissues(rows)
    totals = rows.assign(whole=rows["discoveries"].where(rows["fishable"], 0)).groupby("bait_set")
    totals = totals[["whole", "discoveries"]].sum().query("discoveries > 0")
    if totals.empty:
        raise NothingToDrawError("No bait set has a discovery.")
    totals = totals.nlargest(sets, ["whole", "discoveries"])
    title = f"{len(totals):,} of {rows['bait_set'].nunique():,} bait sets"
    rows = rows[rows["bait_set"].isin(totals.index)]
    bait_sets = sorted(_sort_by_module(rows, tissues), key=lambda name: totals["whole"][name] == 0)

    def pivot_values(values: pd.Series) -> pd.DataFrame:
        """Return `values`, which are aligned with `rows`, as a bait set × tissue table."""
        cells = rows.assign(cell=values).pivot(index="bait_set", columns="tissue", values="cell")
        return cells.reindex(bait_sets, columns=tissues).rename(columns={OVERALL: "all tissues"})

    counts = pivot_values(rows["discoveries"].where(rows["fishable"]))
    modules = pivot_values(rows["module"].where(rows["module_sets"] > 1))
    core_counts = pivot_values(rows["discoveries"].where(rows["core"] != ""))
    max_count = max(10, counts.fillna(0).max(axis=None))
    if core_counts.notna().any(axis=None):
        title += "\nin brackets: of a core, not of the bait set"
    if modules.notna().any(axis=None):
        title += "\nsame letter in a column: same module"
    ax = canvas.draw_heat_map(ax, counts, title, "Discoveries", (0, max_count))
    mesh = ax.collections[0]
    norm = SymLogNorm(1, 0.3, 0, max_count)
    mesh.set_norm(norm)
    if mesh.colorbar:
        ticks = [0, *10 ** np.arange(int(np.log10(max_count)) + 1)]
        mesh.colorbar.set_ticks(ticks, labels=[f"{tick:,}" for tick in ticks])
        mesh.colorbar.minorticks_off()
    if len(bait_sets) <= canvas.MAX_LABELS:
        _label_cells(ax, counts, core_counts, _assign_letters(modules), norm)
    if len(tissues) > 1 and tissues[0] == OVERALL:
        ax.axvline(0.5, color=canvas.ORANGE, linewidth=2)
    return ax


def _sort_by_module(rows: pd.DataFrame, tissues: list[str]) -> list[str]:
    """Return the bait sets of the ``overview`` ``rows`` that have discoveries, grouped by module.

    A module is a group of genes that several bait sets discovered. A bait set is grouped by the
    first of ``tissues`` in which it shares one. Groups are sorted by their first tissue, and then
    by their total discoveries.
    """
    rows = rows[rows["discoveries"] > 0]
    rows = rows.assign(column=rows["tissue"].map(tissues.index), alone=rows["module_sets"] < 2)
    rows = rows.sort_values(["alone", "column"], kind="stable").drop_duplicates("bait_set")
    modules = rows.groupby("module").agg(start=("column", "min"), size=("discoveries", "sum"))
    keys = {"start": True, "size": False, "module": True, "column": True, "discoveries": False}
    rows = rows.join(modules, on="module").sort_values(list(keys), ascending=list(keys.values()))
    return list(rows["bait_set"])


def _label_cells(
    ax: Axes, counts: pd.DataFrame, core_counts: pd.DataFrame, letters: np.ndarray, norm: Normalize
) -> None:
    """Write the count and module letter in each cell of the heat map in ``ax``.

    ``counts`` has the discoveries of whole baits, and ``core_counts`` those of cores, which are
    written in brackets. ``letters`` marks the bait sets that discovered the same module of genes.
    All are bait set × tissue. ``norm`` maps a count to the colour scale. With many columns, counts
    are omitted.
    """
    is_core = core_counts.notna().to_numpy()
    counts = counts.fillna(core_counts)
    for y, x in np.argwhere(counts.notna().to_numpy()):
        label = letters[y, x]
        if len(counts.columns) <= _MAX_COLUMNS_WITH_COUNTS:
            label = f"{counts.iat[y, x]:.0f} {label}".strip()
        if is_core[y, x]:
            label = f"({label})"
        if label:
            is_dark = norm(counts.iat[y, x]) > 0.6 and not is_core[y, x]
            colour = "white" if is_dark else "black"
            ax.text(x, y, label, color=colour, fontsize=6, ha="center", va="center_baseline")


def _assign_letters(modules: pd.DataFrame) -> np.ndarray:
    """Return a letter for each module name in ``modules`` (bait set × tissue), or "" if missing.

    A module is a group of genes that several bait sets discovered, and its letter labels their
    cells in the heat map. It reuses the most frequent letter of its bait sets in earlier columns,
    unless another module of its column has that letter.
    """
    letters = np.full(modules.shape, "", object)
    new_letters = (letter * length for length in count(1) for letter in ascii_letters.swapcase())
    for x, names in enumerate(modules.to_numpy().T):
        for name in pd.Series(names).value_counts(sort=False).nlargest(len(names)).index:
            earlier = Counter(filter(None, letters[names == name, :x].ravel())).most_common()
            reusable = (letter for letter, _ in earlier if letter not in letters[:, x])
            letters[names == name, x] = next(chain(reusable, new_letters))
    return letters
