"""List the files and objects of the argument `matrix`, and read each of them into tissues."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import xarray as xr

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import count_genes, normalize_gene_name
from distfish.core.limits import MAX_TISSUE_SAMPLES
from distfish.core.tissue import ReadResult, Tissue, TissueFailure
from distfish.core.tissue_names import escape_tissue_name
from distfish.io.formats import iter_file_matrices, iter_object_matrices
from distfish.io.gene_names import read_gene_names
from distfish.io.matrices import sample_tables
from distfish.io.matrices.grid import Grid
from distfish.io.matrices.identifiers import read_id_map
from distfish.io.matrices.merging import merge_duplicate_samples
from distfish.io.matrices.orientation import orient_grid
from distfish.io.matrices.per_sample import SampleDirectory, find_sample_directory
from distfish.io.matrices.samples import group_samples
from distfish.io.matrices.selection import Selection
from distfish.io.matrices.split import check_samples, split_grid
from distfish.io.single_cell.labels import label_cells
from distfish.io.single_cell.matrix import CellMatrix
from distfish.io.single_cell.split import split_cells
from distfish.io.single_cell.tables import try_read_cells
from distfish.io.single_cell.tenx import TenxDirectory, find_tenx_directory
from distfish.io.tabular import as_text, read_table
from distfish.options.base import format_flag
from distfish.options.reading import ReadOptions
from distfish.system import files

_DEFAULT_NAME = "tissue"


class Input(NamedTuple):
    """One file, directory or object to read."""

    name: str
    """The default name of its tissue."""
    content: Any
    """A path, a directory of samples or of 10x files, or an object in memory."""
    is_atlas: bool = False


def list_inputs(matrix: Any, options: ReadOptions, is_atlas: Callable[[Any], bool]) -> list[Input]:
    """Expand `matrix`, a path, an object, or a list or mapping of them, into named inputs.

    A directory is one input if `is_atlas` accepts it, or if it has 10x files or a file for each
    sample. Any other directory gives its data files, except the sample tables, id map and gene name
    tables of `options`. Raise InputError if there is no input.
    """
    auxiliary = sample_tables.list_sample_tables(options.samples)
    auxiliary += [options.id_map, *options.gene_names]
    tables = [files.locate_uri(table) for table in auxiliary if files.is_path(table)]

    def iter_inputs(matrix: Any, name: str | None) -> Iterator[Input]:
        """Yield the inputs in `matrix`, recursing into directories, mappings and lists.

        `name` is the tissue name for a single input. If it is None, the name comes from the file or
        the array, or is a default.
        """
        if files.is_path(matrix) and is_atlas(matrix):
            yield Input(name or files.split_name(matrix)[0], matrix, is_atlas=True)
        elif files.is_path(matrix):
            yield from _list_path_inputs(matrix, name, tables)
        elif isinstance(matrix, Mapping) and not isinstance(matrix, xr.Dataset):
            for key, member in matrix.items():
                yield from iter_inputs(member, as_text(key))
        elif isinstance(matrix, list | tuple):
            for number, member in enumerate(matrix, 1):
                default = _get_array_name(member) or f"{_DEFAULT_NAME}_{number}"
                numbered = None if files.is_path(member) else default
                yield from iter_inputs(member, name if len(matrix) == 1 else numbered)
        else:
            yield Input(name or _get_array_name(matrix) or _DEFAULT_NAME, matrix)

    inputs = list(iter_inputs(matrix, None))
    if not inputs:
        raise InputError("No matrix was given.")
    return inputs


def _list_path_inputs(path: Any, name: str | None, tables: Collection[Any]) -> list[Input]:
    """Return one input for a file or a 10x or per-sample directory, or else one for each data file.

    `tables` has the `(file_system, path)` of auxiliary tables to skip in the directory `path`. An
    input is named after its file or directory, unless it is the only one and `name` is given.
    """
    directory = find_tenx_directory(path, tables) or find_sample_directory(path, tables)
    if directory:
        location = directory.uri if isinstance(directory, TenxDirectory) else path
        return [Input(name or files.split_name(files.locate_uri(location)[1])[0], directory)]
    uris = files.list_files(path)
    uris = [uri for uri in uris if len(uris) == 1 or files.locate_uri(uri) not in tables]
    return [Input(name if name and len(uris) == 1 else files.split_name(u)[0], u) for u in uris]


def _get_array_name(matrix: Any) -> str:
    """Return the name of `matrix` if it is a DataArray, or else ''."""
    return as_text(matrix.name) if isinstance(matrix, xr.DataArray) else ""


def _build_failure(name: str, error: InputError) -> TissueFailure:
    """Return the record that the tissue `name` is unreadable, with the message of `error`."""
    return TissueFailure(name, make_diagnostic("unreadable", message=error.message))


class Reader:
    """Reads the inputs of one run, which share the sample tables, id map and gene names.

    `known_genes` are the names that identify the gene axis, and `directory` is for temporary files.
    """

    def __init__(self, options: ReadOptions, known_genes: Collection[str], directory: str) -> None:
        """Read the sample tables, the id map and the gene name tables that `options` specify.

        `known_genes`, such as the bait, identify which axis of a matrix has the genes. They are
        normalized, and extended with their synonyms from those tables. `directory` is for temporary
        files.
        """
        self.options = options
        self.directory = directory
        self.tables = sample_tables.read_sample_tables(options.samples)
        self.tables_digest = sample_tables.hash_sample_tables(self.tables)
        self.id_map = None if options.id_map is None else read_id_map(options.id_map)
        self.known_genes = {normalize_gene_name(name) for name in set(known_genes)}
        self.gene_names = read_gene_names(options.gene_names)
        self.known_genes |= self.gene_names.find_synonyms(known_genes) if self.gene_names else set()
        id_pairs = (self.id_map or {}).items()
        self.known_genes |= {
            key for key, symbol in id_pairs if normalize_gene_name(symbol) in self.known_genes
        }
        self.input_names: set[str] = set()
        """The names of the files and objects."""
        self.seen_names: set[str] = set()
        """The names of all tissues, whether selected or not."""

    def read(self, name: str, content: Any) -> list[ReadResult]:
        """Parse the file or object `content`, and return its tissues that the options select.

        `name` is the default tissue name. The values are written to temporary files. An unreadable
        input or matrix gives a `TissueFailure` in the list, instead of raising InputError.
        """
        origin = content.uri if isinstance(content, SampleDirectory | TenxDirectory) else content
        source = origin if files.is_path(origin) else name
        extension = files.split_name(content)[1] if files.is_path(content) else ""
        # These formats may name cell types, so they are opened even if `name` is not selected.
        has_labels = extension in ("h5ad", *files.R_DATA) or hasattr(content, "var_names")
        has_labels &= not self.input_names.issuperset(self.options.tissues)
        iter_matrices = iter_file_matrices if files.is_path(content) else iter_object_matrices
        results: list[ReadResult] = []
        try:
            with files.translate_errors(source):
                for member, open_matrix in iter_matrices(content, name, self.options):
                    prefix = source if member == name else f"{source}, {member}"
                    try:
                        with files.translate_errors(prefix):
                            results += self._split_matrix(member, open_matrix, has_labels)
                    except InputError as error:
                        results.append(_build_failure(member, error))
        except InputError as error:
            return [_build_failure(name, error)]
        return [self._finish_tissue(t, origin) if isinstance(t, Tissue) else t for t in results]

    def _finish_tissue(self, tissue: Tissue, origin: Any) -> Tissue:
        """Return `tissue` with its input `origin` and the sample tables' hash in its provenance.

        `origin` is a path or an object, and is recorded without credentials. With the option
        `merge_samples`, duplicate samples and the samples of each donor are also merged.
        """
        location = files.redact_value(origin)
        provenance = tissue.provenance._replace(location=location, tables_digest=self.tables_digest)
        tissue = replace(tissue, provenance=provenance)
        return merge_duplicate_samples(tissue) if self.options.merge_samples else tissue

    def is_transposed(self, tissue: Tissue) -> bool:
        """Return whether the cached `tissue` was read with its genes and samples swapped.

        It was if the orientation is 'auto' and more known genes are among its sample names than
        among its genes. That happens if it was cached for other bait genes, which were on neither
        axis.
        """
        if self.options.orientation != "auto":
            return False
        count = count_genes(tissue.samples, self.known_genes)
        return count > 0 and count > count_genes(tissue.genes.stack().dropna(), self.known_genes)

    def _split_matrix(
        self, name: str, open_matrix: Callable[[], Grid | CellMatrix], has_labels: bool
    ) -> list[ReadResult]:
        """Call `open_matrix`, and split the matrix `name` into the selected tissues or cell types.

        The values are written to temporary files, and a tissue with too many samples gives a
        `TissueFailure`. A matrix of one unselected tissue is not opened, unless `has_labels`, which
        means that the input may name cell types itself.
        """
        options = self.options
        is_one_tissue = not self.tables and options.tissue_column is None
        if is_one_tissue and not has_labels and not self.select_tissue(name):
            return []
        grid = open_matrix()
        if isinstance(grid, Grid):
            if grid.column_table is not None:
                grid.column_table = read_table(grid.column_table)
            grid = orient_grid(grid, options.orientation, self.known_genes, self.directory)
            grid = try_read_cells(Selection(grid, options, self.known_genes, is_listed=True))
        if isinstance(grid, CellMatrix):
            return self._split_cells(name, grid)
        for option in ("within", "subset", "across_samples"):
            if getattr(options, option):
                raise InputError(
                    f"{format_flag(option)} is for single cells, and these look like bulk "
                    "samples. Omit it, or use --cells=yes."
                )
        samples = grid.columns
        check_samples(samples)
        table, options = sample_tables.select_sample_table(self.tables, samples, options)
        groups = group_samples(samples, name, table, grid.column_table, options, grid.diagnostics)
        groups = {tissue: group for tissue, group in groups.items() if self.select_tissue(tissue)}
        failures: list[ReadResult] = []
        for tissue, group in list(groups.items()):
            count, limit = len(group.columns), MAX_TISSUE_SAMPLES
            if count > limit:
                reason = make_diagnostic(
                    "too_many_samples", tissue=tissue, count=count, limit=limit
                )
                failures.append(TissueFailure(tissue, reason))
                del groups[tissue]
        selection = Selection(grid, options, self.known_genes, is_listed=not is_one_tissue)
        tissues = split_grid(selection, groups, self.id_map, self.directory) if groups else []
        return [*failures, *tissues]

    def _split_cells(self, name: str, matrix: CellMatrix) -> list[ReadResult]:
        """Return a tissue for each selected cell type of `matrix`, whose name is `name`."""
        names = [as_text(cell) for cell in matrix.cells.index]
        matrix.cells = matrix.cells.set_axis(names)
        table, options = sample_tables.select_sample_table(self.tables, names, self.options)
        labels = label_cells(matrix.cells, name, table, options, matrix.notes)
        groups = {key: group for key, group in labels.groups.items() if self.select_tissue(key)}
        labels = labels._replace(groups=groups)
        return split_cells(matrix, labels, self.options, self.id_map, self.directory)

    def select_tissue(self, name: str) -> bool:
        """Record the tissue `name` as seen, and return whether the options select it."""
        name = escape_tissue_name(name)
        self.seen_names.add(name)
        return not self.options.tissues or name in self.options.tissues
