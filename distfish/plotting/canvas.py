"""Drawing helpers of all plots: colours, axes sized to their data, and labels of users' names."""

from collections.abc import Collection
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, for colour-blind readers. Markers differ wherever colours do.
_COLOURS = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = _COLOURS
GREY, DARK = "#999999", "#333333"
GUIDE_STYLE: dict[str, Any] = {"color": DARK, "linestyle": ":", "linewidth": 1}
"""The style of reference lines, such as thresholds and diagonals."""
POINT_STYLE: dict[str, Any] = {"linestyle": "", "markersize": 3, "markeredgewidth": 0}
"""The style of dense scatter plots."""
MAX_LABELS = 120
"""An axis with more rows or columns than this has no tick labels."""

_MARKERS = "os^DvP*Xph<"
_FONT_SIZE = 8
_LABEL_INCHES = 0.15
"""The height of a tick label, including its spacing."""
_CHARACTER_INCHES = 0.062
"""The mean width of a character in a tick label."""


class ResizableFigure(Figure):
    """A figure that `prepare_axes` resizes to fit its plot. It is not registered with pyplot."""


def prepare_axes(ax: Axes | None, title: str, width: float = 4.4, height: float = 3.9) -> Axes:
    """Return `ax` with `title` and the common style, or new axes if `ax` is None.

    `width` and `height`, in inches, apply only to a new figure or a `ResizableFigure`.
    """
    if ax is None:
        from matplotlib import pyplot  # Imported lazily, so that the report starts no GUI.

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    elif isinstance(ax.figure, ResizableFigure):
        ax.figure.set_size_inches(width, height)
    ax.set_title(title, fontsize=_FONT_SIZE + 2)
    ax.tick_params(labelsize=_FONT_SIZE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(_FONT_SIZE + 1)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def format_label(name: str, max_length: int = 60) -> str:
    """Escape `name` so that Matplotlib shows it literally; elide its middle beyond `max_length`."""
    name = "".join(character if character.isprintable() else " " for character in name)
    if len(name) > max_length:
        name = f"{name[: max_length - 13]}…{name[-12:]}"
    return name.replace("$", r"\$")


def format_title(bait_set: str, tissue: str) -> str:
    """Return a two-line title that names `bait_set` and `tissue`."""
    return f"{format_label(bait_set, 40)}\nin {format_label(tissue, 45)}"


def measure_labels(names: Collection[str]) -> tuple[float, float]:
    """Return the width and height, in inches, of a column of tick labels for `names`."""
    max_length = max((len(format_label(name)) for name in names), default=0)
    return _CHARACTER_INCHES * max_length, _LABEL_INCHES * min(len(names), MAX_LABELS)


def label_rows(ax: Axes, names: Collection[str]) -> None:
    """Label y = 0, 1, … with `names` from the top down, unless they exceed `MAX_LABELS`."""
    labels = [format_label(name) for name in names] if len(names) <= MAX_LABELS else []
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(names) - 0.5, -0.5)


def get_style(index: int) -> dict[str, Any]:
    """Return the `color` and `marker` of the data series with this `index`."""
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def add_legend(ax: Axes, column_count: int = 2) -> None:
    """Add a legend below `ax`, where it hides no data."""
    transform = mpl.transforms.offset_copy(ax.transAxes, ax.get_figure(), y=-0.42)  # type: ignore[arg-type]
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=transform,
        ncols=column_count,
        fontsize=_FONT_SIZE,
        frameon=False,
    )


def draw_heat_map(
    ax: Axes | None, values: pd.DataFrame, title: str, bar_label: str, limits: tuple[float, float]
) -> Axes:
    """Draw `values` as a labelled heat map with a colour bar, and return the axes.

    `limits` is the range of the colour scale, which is diverging if it starts below 0. Missing
    values are grey.
    """
    row_width, row_height = measure_labels(values.index)
    column_names = values.columns if len(values.columns) <= MAX_LABELS else []
    # Column labels are rotated, so their width adds to the height of the figure.
    width = max(measure_labels(values.columns)[1], 3) + row_width + 1.1
    height = max(row_height, 1.1) + measure_labels(column_names)[0] + 0.8
    ax = prepare_axes(ax, title, width, height)
    colormap = mpl.colormaps["RdBu_r" if limits[0] < 0 else "Blues"].with_extremes(bad=GREY)
    # A mesh stays sharp in SVG and PDF, whose viewers interpolate an image.
    y, x = (np.arange(size + 1) - 0.5 for size in values.shape)
    mesh = ax.pcolormesh(x, y, values.to_numpy(np.float64), cmap=colormap, clim=limits)
    label_rows(ax, values.index)
    ax.set_xticks(range(len(column_names)), list(map(format_label, column_names)), rotation=90)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color=GREY)
    shrink = min(1, 2 / max(row_height, 1))
    colorbar = ax.figure.colorbar(mesh, ax=ax, shrink=shrink, aspect=12, pad=0.15 / width)
    if colorbar.solids is not None:
        colorbar.solids.set(rasterized=False, edgecolor="face")
    colorbar.set_label(bar_label, fontsize=_FONT_SIZE + 1)
    colorbar.ax.tick_params(labelsize=_FONT_SIZE)
    return ax
