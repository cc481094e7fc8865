"""Read single cells from formats designed for bulk samples: text, data frames and R objects."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from distfish.io.matrices.grid import Block, Grid
from distfish.io.matrices.identifiers import NON_GENES
from distfish.io.matrices.selection import Selection
from distfish.io.single_cell import scales
from distfish.io.single_cell.matrix import CellMatrix, check_cell_count, check_shape, to_csr

_LARGE_COUNT = 100


def try_read_cells(selection: Selection) -> CellMatrix | Grid:
    """Read ``selection.grid``, a stream of blocks of genes × columns, as single cells.

    Keep only the selected genes and cells. If the columns are detected to be bulk samples, or
    ``--cells=no`` is set, return instead an equivalent grid whose blocks can still be read.
    """
    grid = selection.grid
    is_auto = selection.options.cells == "auto"
    if selection.options.cells == "no" or (is_auto and len(grid.columns) < scales.MIN_CELLS):
        return grid
    cell_indices = np.flatnonzero(selection.get_mask(grid.columns, "sample"))
    check_cell_count(len(cell_indices))
    blocks: list[Any] = []
    for block in grid.blocks:
        if is_auto and not _can_be_cells(block.values, is_first=not blocks):
            return replace(grid, blocks=chain(_densify_blocks(blocks), [block], grid.blocks))
        blocks.append(Block(block.labels, to_csr(block.values)))
    if not blocks:
        return grid
    from scipy.sparse import vstack

    labels = pd.DataFrame(
        np.concatenate([block.labels for block in blocks]), columns=grid.label_names
    )
    ids = pd.Index(labels.iloc[:, grid.id_index])
    gene_indices = np.flatnonzero(selection.get_mask(ids.tolist(), "gene") & ~ids.isin(NON_GENES))
    values = vstack([block.values for block in blocks])[gene_indices].T.tocsr()[cell_indices]
    if is_auto and not scales.is_single_cell(values[: scales.HEAD_CELLS]):
        return replace(grid, blocks=_densify_blocks(blocks))
    check_shape(*values.shape)
    cells = pd.DataFrame(index=grid.columns)
    if grid.column_table is not None:
        cells = grid.column_table.set_axis(cells.index)
    genes = labels.set_axis(ids).iloc[
        gene_indices, np.arange(len(grid.label_names)) != grid.id_index
    ]
    scale = scales.detect_scale(values[: scales.HEAD_CELLS])
    return CellMatrix(
        values, genes, cells.iloc[cell_indices], scale, grid.diagnostics, grid.is_transposed
    )


def _can_be_cells(values: np.ndarray, is_first: bool) -> bool:
    """Return whether one block of genes × samples ``values`` is consistent with single cells.

    This rejects bulk samples before they are all in memory. The matrix's first block (``is_first``)
    must be sparse. Abundant genes may be adjacent, so later blocks need only have mostly small
    values.
    """
    head = values[:, : scales.HEAD_CELLS]
    if not is_first:
        return bool(np.mean(head > _LARGE_COUNT) < 0.1 or len(head) < scales.MIN_GENES)
    if np.mean(head == 0) < scales.MIN_ZERO_FRACTION:
        return False
    return not head.any() or scales.has_single_cell_sparsity(to_csr(head.T))


def _densify_blocks(sparse_blocks: list[Any]) -> Iterator[Block]:
    """Convert blocks with sparse values back to dense ones, one at a time."""
    return (Block(labels, values.toarray()) for labels, values in sparse_blocks)
