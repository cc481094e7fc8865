"""Detect whether genes are in rows or in columns, from the axis that has the known genes."""

from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np
import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import count_genes, format_examples
from distfish.core.limits import MAX_GENES
from distfish.io.matrices.grid import Block, Grid, slice_rows
from distfish.io.matrices.spill import Spill

_MIN_MATCH_RATIO = 3
"""Samples can be named like genes (WT1, C3, 17), so one axis must match this much more."""


def orient_grid(grid: Grid, orientation: str, known_genes: Set[str], directory: str) -> Grid:
    """Return the matrix `grid` with genes in rows, transposing it if necessary.

    If `orientation` is 'auto', the genes are on the axis with clearly more of `known_genes`, by
    default the rows; raise InputError if both have similar counts. The rows of `grid` may be
    consumed and buffered in a temporary file in `directory`, so use only the result afterwards.
    """
    if orientation == "genes-in-rows" or grid.has_genes_in_rows:
        return grid
    column_matches = count_genes(grid.columns, known_genes)
    if orientation == "auto" and not column_matches:
        return grid

    # The decision needs the names of all rows, so the values are spilled to disk meanwhile.
    spill = Spill(directory, len(grid.columns))
    parts = [np.empty((0, len(grid.label_names)), object)]
    for block in grid.blocks:
        parts.append(block.labels)
        spill.append(block.values)
        if spill.row_count > MAX_GENES:
            raise InputError(f"it has over {MAX_GENES:,} rows, which is the limit.")
    labels = np.concatenate(parts)
    ids = labels[:, grid.id_index].tolist()
    if orientation == "auto":
        names = (cell for cell in labels.ravel() if not cell.isdecimal())
        row_matches = count_genes([*ids, *names], known_genes)
        if row_matches >= _MIN_MATCH_RATIO * column_matches:
            return replace(grid, blocks=_replay_blocks(spill, labels, transpose=False))
        if column_matches < _MIN_MATCH_RATIO * row_matches:
            raise InputError(
                f"bait genes are among both its rows ({format_examples(ids)}) and its columns "
                f"({format_examples(grid.columns)}). Use --orientation=genes-in-rows or "
                "samples-in-rows."
            )
    grid.diagnostics.append(make_diagnostic("transposed"))
    annotation = grid.column_table
    if annotation is None:
        annotation = pd.DataFrame(index=range(len(grid.columns)))
    genes = np.column_stack([np.array(grid.columns, object), annotation.to_numpy(object)])
    return Grid(
        columns=ids,
        label_names=["", *annotation.columns],
        id_index=0,
        blocks=_replay_blocks(spill, genes, transpose=True),
        diagnostics=grid.diagnostics,
        is_transposed=True,
        column_table=pd.DataFrame(labels, columns=grid.label_names),
    )


def _replay_blocks(spill: Spill, labels: np.ndarray, transpose: bool) -> Iterator[Block]:
    """Yield the matrix in the temporary file `spill` in blocks of rows, and then delete the file.

    If `transpose`, yield its columns as rows. `labels` has the annotation of each yielded row.
    """
    for part in slice_rows(len(labels), spill.row_count if transpose else spill.column_count):
        values = spill.map_values()[:, part].T if transpose else spill.map_values()[part]
        yield Block(labels[part], np.array(values, order="C"))
    spill.remove()
