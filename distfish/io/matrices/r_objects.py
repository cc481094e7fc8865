"""Read R's files: matrices, data frames, sparse matrices and Bioconductor's containers."""

import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.errors import InputError
from distfish.io.matrices.objects import Assays
from distfish.system.files import import_optional, open_file, split_name


def read_r_file(uri: str) -> Any:
    """Return the object of an .rds file, or the tabular objects of a workspace by name."""
    rdata = import_optional("rdata", "r", f"Reading {uri}")
    with open_file(uri) as file, warnings.catch_warnings(action="ignore"):
        # rdata warns about each class that it leaves unconverted.
        content = rdata.conversion.convert(rdata.parser.parse_data(file.read()))
    if split_name(uri)[1] == "rds":
        return _convert_object(content)
    objects = {str(name): _convert_object(member) for name, member in content.items()}
    tables = pd.DataFrame | xr.DataArray | Assays | dict | list
    return {name: member for name, member in objects.items() if isinstance(member, tables)}


def _convert_object(value: Any) -> Any:
    """Convert the known R containers in `value` to `Assays`: matrices with gene and sample tables.

    Lists and dicts are converted recursively, and other objects are returned unchanged. Classes
    such as SummarizedExperiment or DGEList are recognized by their slots, as are their subclasses.
    """
    if isinstance(value, list):
        return [_convert_object(member) for member in value]
    slots = vars(value) if isinstance(value, SimpleNamespace) else value
    if not isinstance(slots, Mapping):
        return value
    has_slots = {str(name) for name in slots}.issuperset
    if has_slots({"assays", "colData"}):
        return _convert_experiment(value)
    if has_slots({"assayData", "phenoData"}):
        matrices = dict(sorted(dict(value.assayData).items(), key=lambda item: item[0] != "exprs"))
        tables = _to_frame(value.featureData.data), _to_frame(value.phenoData.data)
        return _build_assays(matrices, *tables)
    if has_slots({"Dim", "Dimnames", "x"}):
        return _build_assays({"x": value}, None, None)._replace(has_genes_in_rows=False)
    if has_slots({"abundance", "counts", "length"}):  # tximport
        return _build_assays({name: slots[name] for name in ("counts", "abundance")}, None, None)
    genes = _to_frame(slots.get("genes"))
    if has_slots({"counts"}) and isinstance(slots.get("samples"), pd.DataFrame):  # edgeR's DGEList
        return _build_assays({"counts": slots["counts"]}, genes, slots["samples"])
    if has_slots({"E"}) and _is_elist(slots):  # limma's voom
        return _build_assays({"E": slots["E"]}, genes, _to_frame(slots.get("targets")))
    if isinstance(value, SimpleNamespace):
        return value
    return {str(name): _convert_object(member) for name, member in slots.items()}


def _is_elist(slots: Mapping[str, Any]) -> bool:
    """Return whether `slots` are limma's EList, and not a list of tissues with one named E."""
    return len(slots) == 1 or not {"weights", "design", "targets", "genes"}.isdisjoint(slots)


def _convert_experiment(value: SimpleNamespace) -> Assays:
    """Return the matrices, gene table and sample table of the R SummarizedExperiment `value`."""
    store = value.assays
    if not hasattr(store, "data"):  # Before Bioconductor 3.10, the assays were in an environment.
        store = SimpleNamespace(data=vars(store)[".xData"][".->data"])
    entries = store.data.listData
    matrices = dict(entries if isinstance(entries, Mapping) else enumerate(entries, 1))
    genes = _to_frame(value.elementMetadata)
    names = _get_names(value.NAMES)
    ranges = getattr(value, "rowRanges", None)
    if ranges is not None:
        genes = _to_frame(ranges.elementMetadata)
        names = _get_names(getattr(ranges, "partitioning", getattr(ranges, "ranges", value)).NAMES)
    samples = _to_frame(value.colData)
    return _build_assays(matrices, genes, samples, names, _get_names(value.colData.rownames))


def _get_names(value: Any) -> list[str] | None:
    """Return the names in the slot `value`, or None for NULL, which rdata gives as a string."""
    return None if value is None or isinstance(value, str) else list(value)


def _to_frame(value: Any) -> pd.DataFrame | None:
    """Convert a data frame, or Bioconductor's DataFrame without its nested columns.

    Return None for any other `value`.
    """
    if isinstance(value, pd.DataFrame):
        return value
    columns = getattr(value, "listData", None)
    if not isinstance(columns, Mapping):
        return None
    return pd.DataFrame(
        {str(k): v for k, v in columns.items() if getattr(v, "shape", None) == (value.nrows[0],)}
    )


def _unpack_matrix(value: Any) -> tuple[Any, list[list[str] | None]]:
    """Return the values of the dense or sparse matrix `value`, and its row and column names."""
    if isinstance(value, xr.DataArray):
        axes = [list(value[dim].values) if dim in value.coords else None for dim in value.dims]
        return value.values, axes
    if isinstance(value, pd.DataFrame):
        return value.to_numpy(), [list(value.index), list(value.columns)]
    if not hasattr(value, "Dim"):
        return value, [None, None]
    from scipy import sparse

    shape, names = tuple(value.Dim), value.Dimnames
    if hasattr(value, "p"):
        layout = sparse.csc_array if hasattr(value, "i") else sparse.csr_array
        values = layout((value.x, getattr(value, "i", getattr(value, "j", None)), value.p), shape)
    elif hasattr(value, "i"):
        values = sparse.coo_array((value.x, (value.i, value.j)), shape)
    else:
        values = np.reshape(value.x, shape, order="F")
    names = names.values() if isinstance(names, Mapping) else names
    return values.tocsr() if sparse.issparse(values) else values, list(map(_get_names, names))


def _build_assays(
    members: Mapping[Any, Any],
    genes: pd.DataFrame | None,
    samples: pd.DataFrame | None,
    *names: list[str] | None,
) -> Assays:
    """Combine the R matrices `members`, by name, with the annotation tables `genes` and `samples`.

    `names` are the container's row names and column names, which take precedence over those of the
    first matrix. A table of the wrong length is ignored. Raise InputError if the first matrix has
    no stored values, or if an axis has no names.
    """
    matrices = {str(name): _unpack_matrix(matrix) for name, matrix in members.items()}
    values, matrix_names = next(iter(matrices.values()), (None, [None, None]))
    if len(getattr(values, "shape", ())) != 2:
        raise InputError("its values are not in the file. In R, save them with as.matrix().")
    axes = []
    container_names = names or (None, None)
    for table, outer, inner in zip((genes, samples), container_names, matrix_names, strict=True):
        index = outer or inner
        if index is None:
            raise InputError("its matrix needs row and column names, for genes and samples.")
        if table is not None and len(table) == len(index):
            axes.append(table.set_axis(index))
        else:
            axes.append(pd.DataFrame(index=index))
    return Assays({name: matrix for name, (matrix, _) in matrices.items()}, axes[0], axes[1])
