"""The common representation of every format: named columns and a stream of row blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from distfish.core.diagnostics import Diagnostic
from distfish.core.errors import InputError
from distfish.io.columns import Columns
from distfish.io.tabular import Row, count_cells, to_numbers

BLOCK_VALUES = 1 << 21
"""The approximate number of values in a block."""


class Block(NamedTuple):
    """Consecutive rows of a grid."""

    labels: np.ndarray
    """The annotation as Python strings, shape (row_count, label_count)."""
    values: np.ndarray
    """float32, shape (row_count, column_count); finite, or NaN for a missing value."""


@dataclass
class Grid:
    """A matrix in the orientation of its source, with either genes or samples in rows."""

    columns: Row
    """The names of the value columns."""
    label_names: Row
    """The names of the annotation columns."""
    id_index: int
    """The index in `label_names` of the column that names the rows."""
    blocks: Iterator[Block]
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Complete only once the blocks have been read."""
    has_genes_in_rows: bool = False
    """Whether the format guarantees that the rows are genes."""
    is_transposed: bool = False
    """Whether the source has samples in rows."""
    column_table: pd.DataFrame | None = None
    """The source's annotation of the value columns, with a row for each."""

    @classmethod
    def from_header(cls, header: Row, columns: Columns, blocks: Iterator[Block]) -> Grid:
        """Return a matrix that streams the row `blocks`, with column names from `header`.

        `columns` has the indices in `header` of the value, annotation and id columns.
        """
        labels = [header[n] for n in columns.labels]
        names = [header[n] for n in columns.values]
        return cls(names, labels, columns.labels.index(columns.id_index), blocks)


def slice_rows(row_count: int, column_count: int) -> Iterator[slice]:
    """Return the slices of rows that divide a matrix into blocks of about `BLOCK_VALUES`."""
    step = max(1, BLOCK_VALUES // max(column_count, 1))
    return (slice(start, start + step) for start in range(0, row_count, step))


def to_finite(values: np.ndarray, cells: np.ndarray, ids: Row, names: Row) -> np.ndarray:
    """Return `values` as float32, or raise InputError for the first infinite one.

    `cells` has the original content, in the same shape (len(ids), len(names)). `ids` and `names`
    identify the row and the column in the message.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # R's NA is a signalling NaN.
        values = np.ascontiguousarray(values, dtype=np.float32)
    is_infinite = np.isinf(values)
    if is_infinite.any():
        row, column = divmod(int(is_infinite.argmax()), values.shape[1])
        raise InputError(
            f"{ids[row]!r} has {str(cells[row, column])[:60]!r} in column {names[column]!r}, "
            "which is not a finite number. Correct it, or write NA for a missing value; leave "
            "out a whole column with --ignore-columns or a row with --ignore-rows, or choose the "
            "columns by pattern with --columns."
        )
    return values


def parse_cells(rows: Sequence[Row], header: Row, columns: Columns, decimal: str) -> Block:
    """Parse `rows` of text cells into a block of annotation cells and float32 values.

    `columns` has the indices of both kinds, and `decimal` is the decimal mark. Raise InputError if
    a row is not as wide as `header`, or if a value is neither a finite number nor missing.
    """
    width = len(header)
    for row in rows:
        if len(row) < width or count_cells(row) > width:
            raise InputError(
                f"the row of {row[min(columns.id_index, len(row) - 1)][:60]!r} has "
                f"{len(row) if len(row) < width else count_cells(row):,} cells, but the header "
                f"has {width:,}. Is the file truncated, or does a name contain the delimiter?"
            )
    table = np.array([row[:width] for row in rows], dtype=object).reshape(len(rows), width)
    cells = table[:, columns.values]
    values = to_numbers(cells.ravel().tolist(), decimal).reshape(cells.shape)
    names = [header[n] for n in columns.values]
    values = to_finite(values, cells, table[:, columns.id_index].tolist(), names)
    return Block(table[:, columns.labels], values)
