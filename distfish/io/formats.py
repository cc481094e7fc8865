"""Dispatch a file or an object to the reader of its format, for bulk samples or single cells."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from distfish.core.errors import InputError
from distfish.core.limits import MIN_SAMPLES
from distfish.io.matrices.delimited import read_sheet_grid, read_text_grid
from distfish.io.matrices.grid import BLOCK_VALUES, Grid
from distfish.io.matrices.objects import Assays, read_array, read_assays, read_frames, read_layer
from distfish.io.matrices.per_sample import SampleDirectory, read_directory_grid
from distfish.io.matrices.r_objects import read_r_file
from distfish.io.single_cell import anndata_layers
from distfish.io.single_cell.matrix import CellMatrix
from distfish.io.single_cell.tenx import TenxDirectory, read_tenx_directory, read_tenx_hdf5
from distfish.io.tabular import HEAD_ROWS, Row, as_text, is_numeric, read_sheets
from distfish.options.reading import ReadOptions
from distfish.system import files
from distfish.system.files import import_optional, open_file

type Matrices = Iterator[tuple[str, Callable[[], Grid | CellMatrix]]]
"""The name of each matrix, and a function that opens it, valid until the iterator advances."""


def iter_file_matrices(uri: str, name: str, options: ReadOptions) -> Matrices:
    """Yield `(name, open_matrix)` for each matrix of the file `uri`, in its extension's format.

    A single matrix is named `name`; several are named after their sheets, variables or tissues.
    Call `open_matrix()` and consume its result before advancing, which may close the file.
    """
    extension = files.split_name(uri)[1]
    if extension in files.EXCEL:
        sheets = read_sheets(uri, options.sheet)
        sheets = {sheet: rows for sheet, rows in sheets.items() if _has_numbers(rows)} or sheets
        for sheet, rows in sheets.items():
            yield (sheet if len(sheets) > 1 else name), partial(read_sheet_grid, rows, options)
    elif extension in files.PARQUET:
        with open_file(uri) as file:
            yield name, partial(read_frames, _iter_parquet_frames(file), options)
    elif extension in files.NETCDF:
        import_optional("h5netcdf", "netcdf", f"Reading {uri}")
        with open_file(uri) as file, xr.open_dataset(file, cache=False) as dataset:
            yield from iter_object_matrices(dataset, name, options)
    elif extension == "h5ad":
        with ExitStack() as stack:
            yield name, partial(_read_h5ad, uri, stack, options)
    elif extension == "h5":
        with ExitStack() as stack:
            yield name, lambda: read_tenx_hdf5(_open_hdf5(uri, stack), options.layer)
    elif extension in files.R_DATA:
        content = read_r_file(uri)
        layer = options.layer
        if isinstance(content, dict):
            # --layer names an object of the file, or else a matrix within its containers.
            is_inner = layer not in content and any(isinstance(m, Assays) for m in content.values())
            if extension != "rds" or layer is not None:
                content = _select_member(content, None if is_inner else layer)
            options = options.model_copy(update={"layer": layer if is_inner else None})
        elif layer is not None and not isinstance(content, Assays | list):
            raise InputError(f"it holds one matrix, and no {layer!r}. Omit --layer.")
        yield from iter_object_matrices(content, name, options)
    else:
        with files.open_text(uri) as text:
            yield name, partial(read_text_grid, text, options)


def iter_object_matrices(source: Any, name: str, options: ReadOptions) -> Matrices:
    """Yield `(name, open_matrix)` for each matrix of the object `source`, according to its type.

    Mappings, lists and xarray objects are expanded recursively, and name their members; a single
    matrix is named `name`. `open_matrix()` returns the bulk or single-cell matrix, or raises
    InputError for an unsupported type.
    """
    if isinstance(source, pd.DataFrame):
        yield name, partial(read_frames, [source], options)
    elif isinstance(source, Assays):
        yield name, partial(read_assays, source, options.layer)
    elif isinstance(source, SampleDirectory):
        yield name, partial(read_directory_grid, source, options)
    elif isinstance(source, TenxDirectory):
        yield name, partial(read_tenx_directory, source)
    elif isinstance(source, xr.Dataset):
        arrays = [str(key) for key, array in source.data_vars.items() if array.ndim > 1]
        # Variables along one axis annotate the genes or the samples.
        source = source.set_coords([key for key in source.data_vars if str(key) not in arrays])
        selected = _select_member({key: source[key] for key in arrays}, options.layer)
        yield from iter_object_matrices(selected, name, options)
    elif isinstance(source, xr.DataArray) and "tissue" in source.dims and source.ndim == 3:
        for index, tissue in enumerate(source["tissue"].values):
            yield as_text(tissue), partial(read_array, source.isel(tissue=index))
    elif isinstance(source, xr.DataArray):
        yield name, partial(read_array, source)
    elif isinstance(source, Mapping):
        for key, member in source.items():
            yield from iter_object_matrices(member, as_text(key), options)
    elif isinstance(source, list):
        for number, member in enumerate(source, 1):
            yield from iter_object_matrices(member, f"{name}_{number}", options)
    elif hasattr(source, "var_names"):
        yield name, partial(_read_anndata, source, options)
    else:
        yield name, partial(_reject_object, source)


def _has_numbers(rows: list[Row]) -> bool:
    """Return whether one of a sheet's first `HEAD_ROWS` rows has at least `MIN_SAMPLES` numbers.

    This distinguishes a sheet of expression values from a sheet of notes.
    """
    return any(sum(map(is_numeric, row)) >= MIN_SAMPLES for row in rows[:HEAD_ROWS])


def _reject_object(source: Any) -> Grid:
    """Raise InputError for the unsupported type of `source`."""
    raise InputError(
        f"a {type(source).__name__} has no names of genes and samples. Give a file, a DataFrame, "
        "an xarray object or AnnData; from R, a matrix with row and column names."
    )


def _select_member(members: dict[str, Any], layer: str | None) -> Any:
    """Return `members[layer]`, where `members` are the matrices of one input by name.

    If `layer` is None, return the only member, or the whole dict if there are several. Raise
    InputError if `members` is empty or lacks `layer`.
    """
    if not members:
        raise InputError("it holds no matrix with names of genes and samples.")
    if layer is None:
        return members if len(members) > 1 else next(iter(members.values()))
    if layer not in members:
        raise InputError(f"it holds no {layer!r}. Choose --layer from {', '.join(members)}.")
    return members[layer]


def _iter_parquet_frames(file: Any) -> Iterator[pd.DataFrame]:
    """Yield the Parquet `file` as data frames of consecutive rows."""
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
    batch_size = max(1000, BLOCK_VALUES // len(table.schema))
    start = 0
    for batch in table.iter_batches(batch_size):
        frame = batch.to_pandas()
        if isinstance(frame.index, pd.RangeIndex):
            frame.index = _get_stored_index(table, frame.index.name)[start : start + len(frame)]
        start += len(frame)
        yield frame


def _get_stored_index(table: Any, name: Any) -> pd.RangeIndex:
    """Return the RangeIndex that pandas stored in the ParquetFile `table`, for all of its rows.

    pandas stores such an index only as metadata, which a batch of rows does not apply. If there is
    none of the right length, return row numbers from 0, named `name`.
    """
    for index in (table.schema_arrow.pandas_metadata or {}).get("index_columns", []):
        stored = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
        if len(stored) == table.metadata.num_rows:
            return stored
    return pd.RangeIndex(table.metadata.num_rows, name=name)


def _open_hdf5(uri: str, stack: ExitStack) -> Any:
    """Open the HDF5 file `uri` until `stack` is closed."""
    h5py = import_optional("h5py", "anndata", f"Reading {uri}")
    return stack.enter_context(h5py.File(stack.enter_context(open_file(uri))))


def _read_anndata(data: Any, options: ReadOptions) -> Grid | CellMatrix:
    """Return the AnnData object `data` as a cell matrix if it holds single cells.

    Otherwise load it into memory, and return the layer `options.layer` as bulk samples.
    """
    cells = anndata_layers.select_cell_layer(anndata_layers.get_layers(data), data.obs, options)
    if cells:
        return cells
    data = data.to_memory() if data.isbacked else data
    return read_layer(anndata_layers.get_layers(data), data.obs, options.layer)


def _read_h5ad(uri: str, stack: ExitStack, options: ReadOptions) -> Grid | CellMatrix:
    """Read the .h5ad file `uri`, which stays open until `stack` is closed.

    Bulk samples, and files from before anndata 0.7, are loaded into memory as a whole.
    """
    anndata = import_optional("anndata", "anndata", f"Reading {uri}")
    hdf5 = _open_hdf5(uri, stack)
    anndata_layers.check_stored_cell_count(hdf5)
    with warnings.catch_warnings(action="ignore"):  # About old layouts of parts that are not used.
        if "var" in hdf5 and "encoding-type" in hdf5["var"].attrs:
            cells = anndata_layers.select_cell_layer(*anndata_layers.open_layers(hdf5), options)
            if cells:
                return cells
        with open_file(uri) as file:
            return _read_anndata(anndata.read_h5ad(file), options)
