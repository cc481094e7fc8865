"""Read matrices that are already typed: data frames, xarray objects and AnnData."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.io.columns import ID_PATTERNS, assign_columns, matches_header, normalize_header
from distfish.io.matrices.grid import Block, Grid, slice_rows, to_finite
from distfish.io.tabular import HEAD_ROWS, Row, as_text, to_numbers
from distfish.options.reading import ReadOptions


class Assays(NamedTuple):
    """Matrices of the same genes and samples, with a table for each axis."""

    matrices: dict[str, Any]
    """The first is the default."""
    genes: pd.DataFrame
    samples: pd.DataFrame
    has_genes_in_rows: bool = True


def read_frames(frames: Iterable[pd.DataFrame], options: ReadOptions) -> Grid:
    """Return a matrix that streams the rows of `frames`, consecutive batches of one data frame.

    The first batch determines which columns are annotation and which are values. Raise InputError
    if it is empty.
    """
    frames = iter(frames)
    first = next(frames, pd.DataFrame())
    if first.empty:
        raise InputError("it has no rows of values.")
    levels = first.index.nlevels
    header = [as_text(name) for name in (*first.index.names, *first.columns)]
    # A column of floats is numeric by its dtype, so only the others are inspected.
    non_float = [n for n, dtype in enumerate(first.dtypes) if dtype.kind != "f"]
    top = first.iloc[: max(10, min(HEAD_ROWS, 100_000 // len(header)))]
    head = np.full((len(top), len(header)), "0", dtype=object)
    inspected = [*range(levels), *(n + levels for n in non_float)]
    head[:, inspected] = _to_cells(top, inspected)
    columns = assign_columns(header, head.tolist(), options, levels)
    names = [header[n] for n in columns.values]

    def iter_blocks() -> Iterator[Block]:
        """Yield the rows of all frames in blocks of annotation cells and float32 values."""
        for frame in chain([first], frames):
            for part in slice_rows(*frame.shape):
                rows = frame.iloc[part]
                labels = _to_cells(rows, columns.labels)
                values = rows.iloc[:, [n - levels for n in columns.values]]
                if all(dtype.kind in "fiu" for dtype in set(values.dtypes)):
                    cells = values.to_numpy(np.float64, na_value=np.nan)
                else:
                    cells = values.to_numpy(object)
                ids = labels[:, columns.labels.index(columns.id_index)].tolist()
                yield Block(labels, _parse_values(cells, ids, names))

    return Grid.from_header(header, columns, iter_blocks())


def _to_cells(frame: pd.DataFrame, columns: list[int]) -> np.ndarray:
    """Return `columns` of `frame` as a 2-D array of strings. Index levels are numbered first."""
    levels = frame.index.nlevels
    index = frame.index.to_frame().iloc[:, [n for n in columns if n < levels]]
    others = frame.iloc[:, [n - levels for n in columns if n >= levels]]
    return np.asarray(_as_text(np.hstack([index.to_numpy(object), others.to_numpy(object)])))


_as_text = np.frompyfunc(as_text, 1, 1)


def _parse_values(cells: np.ndarray, ids: Row, names: Row) -> np.ndarray:
    """Convert `cells` to float32, with NaN for missing values.

    Raise InputError for non-numeric text or infinity. `ids` and `names` are the row and column
    names for its message.
    """
    if cells.dtype.kind in "fiu":
        return to_finite(cells, cells, ids, names)
    values = to_numbers(_as_text(cells).ravel().tolist(), ".").reshape(cells.shape)
    return to_finite(values, cells, ids, names)


def _build_grid(matrix: Any, rows: pd.DataFrame, columns: pd.DataFrame) -> Grid:
    """Wrap the dense or sparse `matrix` in a `Grid`, which streams it in blocks of rows.

    `rows` and `columns` are the annotation tables of its axes, indexed by row and column name.
    """
    names = [as_text(name) for name in columns.index]
    labels = _to_cells(rows, list(range(rows.shape[1] + 1)))

    def iter_blocks() -> Iterator[Block]:
        """Yield the matrix in blocks of rows, as annotation cells and dense float32 values."""
        for part in slice_rows(*matrix.shape):
            values = matrix[part]
            dense = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
            yield Block(labels[part], _parse_values(dense, labels[part, 0].tolist(), names))

    header = [as_text(name) for name in (rows.index.name, *rows.columns)]
    return Grid(names, header, 0, iter_blocks(), column_table=columns.reset_index(drop=True))


def read_array(array: xr.DataArray) -> Grid:
    """Return the 2-D `array` as a matrix that streams its rows, with coordinates as annotation.

    If a dimension is named like `gene` or `sample`, the result has genes in rows. Raise InputError
    unless `array` has two dimensions.
    """
    if array.ndim != 2:
        raise InputError(
            f"it has the dimensions {array.dims}; a matrix has genes and samples, and perhaps a "
            "third dimension named tissue."
        )
    samples = [dim for dim in array.dims if normalize_header(str(dim)).startswith(("samp", "obs"))]
    genes = [d for d in array.dims if d not in samples and matches_header(str(d), *ID_PATTERNS)]
    if genes or samples:
        array = array.transpose(genes[0], ...) if genes else array.transpose(..., samples[0])
    tables = []
    for dim in array.dims:
        coords = {k: c.values for k, c in array.coords.items() if c.dims == (dim,) and k != dim}
        tables.append(pd.DataFrame(coords, index=pd.Index(array[dim].values)))
    grid = _build_grid(array.values, *tables)
    grid.has_genes_in_rows = bool(genes or samples)
    return grid


def read_assays(assays: Assays, layer: str | None) -> Grid:
    """Return the matrix named `layer` (by default the first) of the R container `assays`.

    The result streams its rows, and has the container's gene and sample annotation. Raise
    InputError if there is no such matrix.
    """
    names = list(assays.matrices)
    if layer is not None and layer not in names:
        raise InputError(f"it has no {layer!r}. Choose --layer from {', '.join(names)}.")
    layer = layer or names[0]
    grid = _build_grid(assays.matrices[layer], assays.genes, assays.samples)
    grid.has_genes_in_rows = assays.has_genes_in_rows
    if len(names) > 1:
        grid.diagnostics.append(
            make_diagnostic("layer_selected", layer=layer, layers=", ".join(names))
        )
    return grid


def read_layer(layers: Mapping[str, Any], obs: pd.DataFrame, layer: str | None) -> Grid:
    """Return `layer` (by default X) of a bulk AnnData object, transposed to have genes in rows.

    `layers` maps each name to a matrix, shape (sample_count, gene_count), and its gene table. `obs`
    is the sample table. Raise InputError if there is no such layer.
    """
    layer = layer or "X"
    if layer not in layers:
        raise InputError(f"it has no layer {layer!r}. Choose --layer from {', '.join(layers)}.")
    matrix, genes = layers[layer]
    grid = _build_grid(matrix.T.tocsr() if hasattr(matrix, "tocsr") else matrix.T, genes, obs)
    grid.has_genes_in_rows = grid.is_transposed = True
    if len(layers) > 1:
        grid.diagnostics.append(
            make_diagnostic("layer_selected", layer=layer, layers=", ".join(layers))
        )
    return grid
