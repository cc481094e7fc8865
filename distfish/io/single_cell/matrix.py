"""The common representation of single cells, which every reader returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.diagnostics import Diagnostic
from distfish.core.errors import InputError
from distfish.core.limits import MAX_CELLS, MAX_GENES

MAX_CHUNK_VALUES = 1 << 26
"""The maximum of cells × genes in one chunk, including zeros."""


@dataclass
class CellMatrix:
    """A matrix of cells × genes with its annotations."""

    values: Any
    """Any object that returns rows for a slice, whether from memory or from a file."""
    genes: pd.DataFrame
    """The gene annotations, indexed by id."""
    cells: pd.DataFrame
    """The cell labels that the source contains, indexed by barcode."""
    scale: str = "counts"
    """The result of ``scales.detect_scale``."""
    notes: list[Diagnostic] = field(default_factory=list)
    is_transposed: bool = False
    """Whether the source has cells in rows."""

    def iter_chunks(self) -> Iterator[tuple[int, Any]]:
        """Yield the index of each chunk's first cell, and the chunk as a CSR array."""
        step = max(1, MAX_CHUNK_VALUES // max(len(self.genes), 1))
        for start in range(0, len(self.cells), step):
            yield start, to_csr(self.values[start : start + step])


def to_csr(values: Any) -> Any:
    """Return a float32 CSR copy of the matrix ``values``, without explicit zeros or duplicates."""
    from scipy.sparse import csr_array

    rows = csr_array(values, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def check_cell_count(cell_count: int) -> None:
    """Raise ``InputError`` if ``cell_count`` exceeds ``MAX_CELLS``."""
    if cell_count > MAX_CELLS:
        raise InputError(
            f"it has {cell_count:,} cells; the limit is {MAX_CELLS:,}. Split it by cell type, or "
            "if it contains empty droplets, use the filtered matrix."
        )


def check_shape(cell_count: int, gene_count: int) -> None:
    """Raise ``InputError`` if either count is zero or exceeds its limit."""
    check_cell_count(cell_count)
    if gene_count > MAX_GENES:
        raise InputError(f"it has {gene_count:,} genes; the limit is {MAX_GENES:,}.")
    if not cell_count or not gene_count:
        raise InputError(f"it has {cell_count:,} cells and {gene_count:,} genes.")
