"""The plot of one gene's expression against a bait's activity."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from distfish.atlas.activity import build_gene_index
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet
from distfish.options.inputs import Genes
from distfish.plotting import canvas
from distfish.plotting.selection import filter_rows
from distfish.preparation.ranks import choose_correlation, normalize_rows

_MAX_TISSUES = 8


class SessionLike(Protocol):
    """The methods of `Session` that `activity` calls. This layer may not import the API."""

    def prepared(self, tissue: str) -> xr.DataArray:
        """Return the residual expression of `tissue`, shape (gene_count, sample_count)."""

    def activity(self, bait: Genes) -> pd.DataFrame:
        """Return the bait's activity (the signed mean of its genes' expression) in each sample.

        The table has a row for each bait set, tissue and sample.
        """


def activity(
    session: SessionLike,
    gene: str,
    bait: Genes,
    *,
    tissues: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a gene's residual expression against the bait's adjusted activity.

    Each point is a sample, and each tissue has a least-squares line. The legend gives the
    correlation in each tissue, strongest first.

    Parameters
    ----------
    session
        An open :class:`~distfish.Session`, which holds the expression values.
    gene
        The gene's id or symbol.
    bait
        One bait set, in any form that :func:`~distfish.fish` accepts.
    tissues
        The tissues to show. By default, the eight with the largest absolute correlation.
    ax
        The axes to draw on. By default, a new figure is created, sized to fit the data.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Raises
    ------
    InputError
        If ``bait`` has several bait sets, a tissue is unknown, or ``gene`` is not expressed in any
        tissue in which the bait has an activity.

    Examples
    --------
    .. code-block:: python

        with distfish.Session("atlas") as session:
            ax = distfish.plot.activity(session, "HMGCR", "cholesterol")
    """
    scores = session.activity(bait)
    if scores["bait_set"].nunique() > 1:
        raise InputError(f"`bait` must be one bait set; got {scores['bait_set'].nunique()}.")
    tissues = [tissues] if isinstance(tissues, str) else tissues
    series = []
    for tissue in dict.fromkeys(tissues or scores["tissue"].unique()):
        x = filter_rows(scores, "tissue", tissue)["adjusted_activity"]
        residuals = session.prepared(tissue)
        for row in build_gene_index(residuals).match_bait(BaitSet.from_names("gene", [gene])).rows:
            y = residuals.values[row]
            profile = normalize_rows(y[None], choose_correlation(residuals.attrs))[0]
            series.append((np.corrcoef(x, profile)[0, 1], tissue, x, y))
    if not series:
        raise InputError(f"{gene!r} is absent or not expressed wherever the bait has an activity.")
    title = f"{canvas.format_label(gene)} and {canvas.format_label(scores['bait_set'].iloc[0], 40)}"
    series.sort(key=lambda item: -abs(item[0]))
    if not tissues and len(series) > _MAX_TISSUES:
        title += f"\nthe {_MAX_TISSUES} strongest of {len(series)} tissues"
        series = series[:_MAX_TISSUES]
    ax = canvas.prepare_axes(ax, title, 5.6, 4.2 + 0.1 * len(series))
    for index, (correlation, tissue, x, y) in enumerate(series):
        style = canvas.get_style(index)
        label = f"{canvas.format_label(tissue, 30)} (r = {correlation:.2f})"
        ax.plot(x, y, **style, **canvas.POINT_STYLE, alpha=0.6, label=label)
        ends = np.array([x.min(), x.max()])
        ax.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=style["color"], linewidth=1.2)
    ax.set_xlabel("The bait's adjusted activity (standard deviations)")
    ax.set_ylabel("Residual expression (log)")
    canvas.add_legend(ax)
    return ax
