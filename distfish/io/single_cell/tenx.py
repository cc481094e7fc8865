"""Read the matrices of Cell Ranger 2 and 3: directories of three files, and HDF5 files."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.io.single_cell.matrix import CellMatrix, check_shape, to_csr
from distfish.io.single_cell.scales import HEAD_CELLS, detect_scale
from distfish.io.tabular import read_rows
from distfish.system.files import locate_uri, open_file, split_name, translate_errors

_MATRIX_PATH = re.compile(r"((?:.*/)?(?:[^./][^/]*)?)matrix\.mtx(\.gz)?")
"""The first group is the prefix that the three files of a sample share."""
_FILE_NAMES = (["matrix.mtx"], ["features.tsv", "genes.tsv"], ["barcodes.tsv"])
_GENE_FEATURE_TYPE = "Gene Expression"


@dataclass(frozen=True)
class TenxDirectory:
    """A directory with the Matrix Market files of one or more samples."""

    uri: str
    samples: dict[str, list[str | None]]
    """The URIs of each sample's matrix, features and barcodes, with None for a missing file."""


def find_tenx_directory(uri: Any, tables: Collection[Any] = ()) -> TenxDirectory | None:
    """Return the Cell Ranger samples at ``uri``, or None if there are none.

    ``uri`` is one ``matrix.mtx``, or a directory that is searched to a depth of two. Samples in
    subdirectories are ignored if the directory itself contains other matrices. ``tables`` are the
    locations of files that options name, which do not count as matrices.
    """
    filesystem, path = locate_uri(uri)
    root = os.fspath(uri).rstrip("/")
    basename = os.path.basename(path)
    with translate_errors(uri):
        is_directory = filesystem.isdir(path)
        if not is_directory:
            if not _MATRIX_PATH.fullmatch(basename) or not filesystem.exists(path):
                return None
            root, path = os.path.dirname(root) or ".", os.path.dirname(path)
        files = filesystem.find(path, maxdepth=2 if is_directory else 1)
        names = {os.path.relpath(file, path) for file in files}
    matches = map(_MATRIX_PATH.fullmatch, names if is_directory else [basename])
    prefixes = {match[1] for match in matches if match}
    # Skip a raw matrix if its filtered counterpart exists.
    prefixes = {p for p in prefixes if p.replace("raw_", "filtered_") not in prefixes - {p}}
    top_level = (n for n in names if "/" not in n and locate_uri(f"{root}/{n}") not in tables)
    if all("/" in prefix for prefix in prefixes) and any(map(_is_other_matrix, top_level)):
        return None

    def find_file(prefix: str, stems: list[str]) -> str | None:
        """Return the URI of the first existing file named ``prefix`` plus one of ``stems``.

        The name may also end in ``.gz``. Return None if there is no such file.
        """
        choices = (f"{prefix}{stem}{suffix}" for stem in stems for suffix in ("", ".gz"))
        return next((f"{root}/{name}" for name in choices if name in names), None)

    samples = {
        prefix.strip("/_-."): [find_file(prefix, stems) for stems in _FILE_NAMES]
        for prefix in sorted(prefixes)
    }
    return TenxDirectory(root, samples) if samples else None


def _is_other_matrix(name: str) -> bool:
    """Return whether the file ``name`` has a readable format and is not Cell Ranger's output."""
    return split_name(name)[1] not in ("", "h5") and name != "metrics_summary.csv"


def read_tenx_directory(directory: TenxDirectory) -> CellMatrix:
    """Read ``directory`` as one study. With several samples, their names prefix the barcodes."""
    from scipy.sparse import vstack

    shapes = [_read_shape(files[0]) for files in directory.samples.values()]
    gene_counts, cell_counts = zip(*shapes, strict=True)
    check_shape(sum(cell_counts), max(gene_counts))
    samples = {name: _read_sample(*files) for name, files in directory.samples.items()}
    first_name, first = next(iter(samples.items()))
    if len(samples) == 1:
        return first
    mismatched = [name for name, sample in samples.items() if not sample.genes.equals(first.genes)]
    if mismatched:
        raise InputError(
            f"the genes of {format_examples(mismatched)} differ from those of {first_name}. "
            "Pass one of its matrices."
        )
    cells = pd.concat(
        sample.cells.assign(sample=name).add_prefix(f"{name}_", axis=0)
        for name, sample in samples.items()
    )
    values = vstack([sample.values for sample in samples.values()], format="csr")
    note = make_diagnostic("cell_samples_read", count=len(samples), example=str(cells.index[0]))
    return CellMatrix(values, first.genes, cells, first.scale, [*first.notes, note])


def _read_shape(uri: str | None) -> tuple[int, int]:
    """Return the numbers of genes and cells in the header of the Matrix Market file at ``uri``."""
    # scipy.io.mminfo aborts the process on some open files.
    with translate_errors(uri), open_file(uri) as file:
        lines = (line for line in file if line.strip() and not line.startswith(b"%"))
        sizes = next(lines, b"").split()[:2]
        if len(sizes) < 2 or not all(size.isdigit() for size in sizes):
            raise InputError("it has no Matrix Market header with the numbers of rows and columns.")
    return int(sizes[0]), int(sizes[1])


def _read_sample(matrix: str | None, features: str | None, barcodes: str | None) -> CellMatrix:
    """Read one sample from the URIs of its three files. Raise ``InputError`` if one is None."""
    from scipy.io import mmread

    if features is None or barcodes is None:
        missing = "barcodes.tsv" if features else "features.tsv or genes.tsv"
        raise InputError(f"there is no {missing} in the directory of {matrix}.")
    with translate_errors(features):
        genes = pd.DataFrame([row for row in read_rows(features) if any(row)], dtype=object)
    with translate_errors(barcodes):
        cells = [row[0] for row in read_rows(barcodes) if any(row)]
    with translate_errors(matrix), open_file(matrix) as file:
        values = mmread(file, spmatrix=False)
    if values.shape != (len(genes), len(cells)):
        raise InputError(
            f"{matrix} has {values.shape[0]:,} genes × {values.shape[1]:,} cells, but its lists "
            f"have {len(genes):,} and {len(cells):,} lines. They must have no header, and come "
            "from the same run."
        )
    return _build_matrix(to_csr(values.T), genes[0], genes.get(1), genes.get(2), cells)


def read_tenx_hdf5(file: Any, genome: str | None) -> CellMatrix:
    """Return the cells in the open HDF5 ``file``, whose counts are read on demand.

    Cell Ranger 2 writes one group per genome, and ``genome`` selects among several.
    """
    groups = [name for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]
    if not groups:
        raise InputError(
            "it is not a feature-barcode matrix of Cell Ranger. If it is AnnData, use the "
            "extension .h5ad; if it is NetCDF, use .nc."
        )
    if genome not in groups and (genome is not None or len(groups) > 1):
        raise InputError(f"choose --layer from {', '.join(groups)}.")
    group = file[genome or groups[0]]
    check_shape(*group["shape"][:].tolist()[::-1])
    paths = ("genes", "gene_names", "")
    if "features" in group:
        paths = ("features/id", "features/name", "features/feature_type")
    ids, symbols, types, barcodes = (
        group[path].asstr("utf-8")[:] if path else None for path in (*paths, "barcodes")
    )
    return _build_matrix(_Hdf5RowReader(group), ids, symbols, types, barcodes)


class _Hdf5RowReader:
    """Reads slices of cells from an HDF5 ``group``, whose CSC of genes × cells is CSR of cells."""

    def __init__(self, group: Any) -> None:
        """Wrap the HDF5 ``group`` of a Cell Ranger matrix, loading only each cell's data offset."""
        self._group = group
        self._indptr = group["indptr"][:].astype(np.int64)
        self.gene_indices: np.ndarray | None = None
        """The columns to return, or None for all."""

    def __getitem__(self, rows: slice) -> Any:
        """Read the cells ``rows`` as a CSR array, with only the columns ``gene_indices`` if set."""
        from scipy.sparse import csr_array

        indptr = self._indptr[rows.start : rows.stop + 1]
        data, indices = (self._group[name][indptr[0] : indptr[-1]] for name in ("data", "indices"))
        shape = len(indptr) - 1, int(self._group["shape"][0])
        values = csr_array((data, indices, indptr - indptr[0]), shape)
        values.check_format()
        return values if self.gene_indices is None else values[:, self.gene_indices]


def _build_matrix(values: Any, ids: Any, symbols: Any, types: Any, barcodes: Any) -> CellMatrix:
    """Return the cells × features ``values`` as a matrix of genes only.

    ``ids``, ``symbols`` and ``types`` describe the features, and the last two may be None.
    Antibodies, guides and peaks are dropped, as they would count towards a cell's depth.
    """
    genes = pd.DataFrame({} if symbols is None else {"symbol": list(symbols)}, index=list(ids))
    notes = []
    other_types = [] if types is None else sorted(set(types) - {_GENE_FEATURE_TYPE})
    if other_types:
        names = format_examples(other_types)
        gene_indices = np.flatnonzero(np.asarray(types) == _GENE_FEATURE_TYPE)
        if not len(gene_indices):
            raise InputError(f"it has no {_GENE_FEATURE_TYPE} features, only {names}.")
        notes.append(make_diagnostic("non_gene_features", names=names))
        genes = genes.iloc[gene_indices]
        if isinstance(values, _Hdf5RowReader):
            values.gene_indices = gene_indices
        else:
            values = values[:, gene_indices]
    scale = detect_scale(to_csr(values[:HEAD_CELLS]))
    return CellMatrix(values, genes, pd.DataFrame(index=list(barcodes)), scale, notes)
