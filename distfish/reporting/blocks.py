"""Builders of blocks: the JSON paragraphs, tables and charts that the page's script renders."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.genes import get_gene_names

type Block = dict[str, Any]

DIGIT_COUNT = 3


def encode_values(column: pd.Series | np.ndarray) -> list[Any]:
    """Return `column` as a list for JSON, with None for missing and infinite values.

    Floats are rounded to `DIGIT_COUNT` significant digits, but keep all digits before the point.
    """
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
        integers: list[int] = column.tolist()
        return integers
    if column.dtype.kind != "f":
        return [None if pd.isna(value) else value for value in column.tolist()]
    numbers = np.asarray(column, np.float64)
    is_finite = np.isfinite(numbers)
    numbers = np.where(is_finite, numbers, 0)
    exponents = np.floor(np.log10(np.abs(np.where(numbers == 0, 1, numbers))))
    scale = 10 ** np.clip(DIGIT_COUNT - 1 - exponents, 0, 300)
    rounded = np.round(numbers * scale) / scale
    rounded = rounded if is_finite.all() else np.where(is_finite, rounded, np.array(None))
    floats: list[float | None] = rounded.tolist()
    return floats


def build_text(text: str, *, style: str = "") -> Block:
    """Return a paragraph. `style` is empty, "lead", "warning" or "note"."""
    return {"kind": "text", "text": text, "style": style}


def build_section(title: str, blocks: Sequence[Block]) -> list[Block]:
    """Return a heading followed by `blocks`, or an empty list if `blocks` is empty."""
    return [{"kind": "heading", "text": title}, *blocks] if blocks else []


def build_table(title: str, rows: pd.DataFrame, columns: str = "", note: str = "") -> list[Block]:
    """Return a list of one table block, or an empty list if `rows` is empty.

    `columns` has the space-separated names of the columns to show; the default is all. Absent and
    blank columns are omitted. A gene is shown by its symbol, with its ID in the column `id`.
    """
    if rows.empty:
        return []
    if "gene" in rows and "symbol" in rows:
        names = get_gene_names(rows)
        rows = rows.assign(gene=names, id=rows["gene"].astype(object).where(rows["gene"] != names))
    rows = rows.filter(columns.split() or rows.columns)
    cells = {str(name): encode_values(column) for name, column in rows.items()}
    cells = {name: values for name, values in cells.items() if set(values) - {None, ""}}
    return [{"kind": "table", "title": title, "note": note, "columns": cells}]


def build_bar_chart(title: str, note: str, measure: str, values: pd.Series) -> Block:
    """Return a chart with a bar for each label of `values`, and the axis title `measure`.

    The caller may add the keys `guide` (the value of a reference line), `faint` (whether each bar
    is grey) and `log` (whether the scale is logarithmic).
    """
    bars = {"labels": list(map(str, values.index)), "values": encode_values(values)}
    return {"kind": "bars", "title": title, "note": note, "measure": measure, **bars}


def build_heat_map(
    title: str, note: str, measure: str, cells: pd.DataFrame, dots: pd.DataFrame | None = None
) -> Block:
    """Return a heat map of `cells`, with the legend title `measure`.

    `dots` has the shape of `cells`, and is true for each cell to mark with a dot.
    """
    return {
        "kind": "heatMap",
        "title": title,
        "note": note,
        "measure": measure,
        "rows": list(cells.index),
        "columns": list(cells.columns),
        "values": [encode_values(row) for row in cells.to_numpy(np.float64)],
        "dots": [] if dots is None else np.argwhere(dots.eq(True).to_numpy()).tolist(),
    }


def build_scatter_plot(
    title: str, note: str, axis_titles: tuple[str, str], points: dict[str, np.ndarray]
) -> Block:
    """Return a scatter plot of up to three groups of points, with the last group on top.

    `points` maps each group's name to its coordinates, shape (2, point_count).
    """
    groups = [
        {"name": name, "x": encode_values(x), "y": encode_values(y)}
        for name, (x, y) in points.items()
    ]
    return {"kind": "scatter", "title": title, "note": note, "axes": axis_titles, "groups": groups}
