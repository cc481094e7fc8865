"""Read single cells from an AnnData object, or from an .h5ad file without loading all of it."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.io.single_cell import scales
from distfish.io.single_cell.matrix import CellMatrix, check_cell_count, check_shape, to_csr
from distfish.options.reading import ReadOptions

type Layers = Mapping[str, tuple[Any, pd.DataFrame]]
"""Each samples × genes matrix and the table of its genes, by layer name."""

_COUNT_LAYER = re.compile(r"^X$|count|umi|raw", re.I)
_MAX_BUFFERED_VALUES = 100_000_000


def get_layers(data: Any) -> Layers:
    """Return ``X``, the layers and ``raw`` of the AnnData object ``data``, with ``X`` first."""
    # Newer versions of anndata also list X among the layers, without a name.
    matrices = [*data.layers.items(), ("X", data.X)]
    layers = {name or "X": (matrix, data.var) for name, matrix in matrices}
    if data.raw is not None:
        layers.setdefault("raw", (data.raw.X, data.raw.var))
    names = sorted(layers, key=lambda name: name != "X")
    return {name: layers[name] for name in names if layers[name][0] is not None}


def check_stored_cell_count(file: Any) -> None:
    """Raise ``InputError`` if the open .h5ad ``file`` has too many cells, reading no data."""
    obs = file.get("obs")
    if obs is not None and not hasattr(obs, "shape"):  # Before anndata 0.7, obs is one dataset.
        obs = obs.get(obs.attrs.get("_index", "_index"))
    if hasattr(obs, "keys"):  # A nullable or categorical index is a group.
        obs = obs.get("values", obs.get("codes"))
    if obs is not None:
        check_cell_count(len(obs))


def open_layers(file: Any) -> tuple[Layers, pd.DataFrame]:
    """Return the layers of the open HDF5 ``file``, and its table ``obs``.

    Unlike anndata's ``backed`` mode, this leaves every layer on disk, not only ``X``.
    """
    from anndata.io import read_elem, sparse_dataset

    genes = read_elem(file["var"])
    paths = {"X": ("X", genes)} | {n: (f"layers/{n}", genes) for n in file.get("layers", ())}
    if "raw/X" in file:
        paths.setdefault("raw", ("raw/X", read_elem(file["raw/var"])))
    layers = {
        name: (file[path] if hasattr(file[path], "shape") else sparse_dataset(file[path]), table)
        for name, (path, table) in paths.items()
        if path in file and getattr(file[path], "ndim", 2) == 2
    }
    return layers, read_elem(file["obs"])


def select_cell_layer(
    layers: Layers, cells: pd.DataFrame, options: ReadOptions
) -> CellMatrix | None:
    """Return the layer that is closest to raw counts of all genes, or None for bulk samples.

    ``cells`` is the table ``obs``. ``options.layer`` and ``options.cells`` override the detection.
    """
    if options.cells == "no" or (options.layer is not None and options.layer not in layers):
        return None
    check_cell_count(len(cells))
    choices = []
    for name in [options.layer] if options.layer else filter(_COUNT_LAYER.search, layers):
        values, genes = layers[name]
        head = to_csr(_as_row_sliceable(values, scales.HEAD_CELLS)[: scales.HEAD_CELLS])
        if options.cells == "yes" or scales.is_single_cell(head):
            scale = scales.detect_scale(head)
            priority = scale in scales.EXACT, bool(scale), len(genes), scale == scales.COUNTS
            choices.append((priority, name, scale))
    if not choices:
        return None
    _, name, scale = max(choices, key=lambda choice: choice[0])
    values, genes = layers[name]
    check_shape(len(cells), len(genes))
    note = make_diagnostic("layer_selected", layer=name, layers=", ".join(layers))
    notes = [note] if len(layers) > 1 else []
    return CellMatrix(_as_row_sliceable(values), genes, cells, scale, notes, is_transposed=True)


def _as_row_sliceable(values: Any, buffer_row_count: int | None = None) -> Any:
    """Return the matrix ``values`` in a form whose rows can be sliced efficiently.

    A CSC matrix on disk gets a reader that buffers ``buffer_row_count`` rows at a time, by default
    as many as a memory limit allows.
    """
    if getattr(values, "format", "") == "csc" and hasattr(values, "group"):
        return _CscRowReader(values, buffer_row_count)
    return values.tocsr() if hasattr(values, "tocsr") else values


class _CscRowReader:
    """Reads row slices of the on-disk CSC matrix ``values``, which needs a pass over all columns.

    Each pass buffers ``row_count`` rows, by default as many as ``_MAX_BUFFERED_VALUES`` allows.
    """

    def __init__(self, values: Any, row_count: int | None) -> None:
        """Wrap the on-disk CSC matrix ``values``, to buffer ``row_count`` rows at a time.

        If ``row_count`` is None, buffer about ``_MAX_BUFFERED_VALUES`` stored values.
        """
        value_count = max(1, len(values.group["data"]))
        self._values = values
        self._row_count = row_count or values.shape[0] * _MAX_BUFFERED_VALUES // value_count
        block_count = 1 + 10 * value_count // _MAX_BUFFERED_VALUES
        self._column_edges = np.unique(np.linspace(0, values.shape[1], block_count + 1, dtype=int))
        self._buffer: Any = None
        self._start = self._stop = 0

    def __getitem__(self, rows: slice) -> Any:
        """Return ``rows`` as a CSR matrix, refilling the buffer from disk if it lacks them."""
        from scipy.sparse import hstack

        start = rows.start or 0
        if start < self._start or rows.stop > self._stop:
            self._start, self._stop = start, max(rows.stop, start + self._row_count)
            blocks = (self._values[:, i:j] for i, j in pairwise(self._column_edges.tolist()))
            self._buffer = hstack([block[start : self._stop] for block in blocks]).tocsr()
        return self._buffer[start - self._start : rows.stop - self._start]
