"""Read a directory with one file per sample, from GDC, salmon, kallisto, RSEM, STAR or HTSeq."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.core.limits import MAX_SAMPLES
from distfish.io.columns import find_symbol_column, is_label_name, is_text
from distfish.io.matrices.grid import Block, Grid, to_finite
from distfish.io.tabular import COMMENTS, Row, find_delimiter, is_numeric, split_lines, to_numbers
from distfish.options.reading import ReadOptions
from distfish.system.files import locate_uri, open_text, split_name, translate_errors

_COUNT_COLUMNS = ("unstranded", "NumReads", "est_counts", "expected_count")
"""The columns of counts in the files of GDC and STAR, salmon, kallisto and RSEM."""
_STAR_HEADER = ["gene_id", "unstranded", "stranded_first", "stranded_second"]
_FILE = re.compile(r"[^.~].*\.(txt|tsv|csv|tab|sf|counts?|results|htseq)(\.(gz|bz2|xz))?", re.I)
_HEAD_LINES = 40


class _Layout(NamedTuple):
    """The structure of one sample's file. `start` is the index of its first row of values."""

    header: Row
    start: int
    delimiter: str
    value_index: int
    """The column that is read by default."""
    first_cell: str


@dataclass(frozen=True)
class SampleDirectory:
    """A directory that is one matrix, with a file for each sample."""

    uri: str
    files: dict[str, str]
    """The URI of each sample's file, by sample name."""


def find_sample_directory(uri: Any, tables: Collection[Any]) -> SampleDirectory | None:
    """Return the file of each sample if `uri` is a directory with one file per sample, or None.

    Files are searched one subdirectory deep. Manifests, logs and the `(file_system, path)` pairs in
    `tables` are skipped. Raise InputError for too many files, several files of one sample, or a
    multi-sample matrix among them.
    """
    file_system, path = locate_uri(uri)
    with translate_errors(uri):
        if not file_system.isdir(path):
            return None
        paths = [os.path.relpath(file, path) for file in file_system.find(path, maxdepth=2)]
    root = os.fspath(uri).rstrip("/")
    names = [name for name in sorted(paths) if _FILE.fullmatch(os.path.basename(name))]
    names = [name for name in names if locate_uri(f"{root}/{name}") not in tables]
    # A manifest or a log may be stored with the samples, but a matrix may not.
    layouts = {name: _find_layout(f"{root}/{name}") for name in names[:3] + names[-3:]}
    if sum(layout is not None for layout in layouts.values()) < max(2, len(layouts) / 3):
        return None
    if len(names) > MAX_SAMPLES:
        raise InputError(f"{uri} holds {len(names):,} files; the limit is {MAX_SAMPLES:,}.")
    types = {_get_file_type(name) for name, layout in layouts.items() if layout}
    first_cells = {layout.first_cell for layout in layouts.values() if layout}
    # A sample's file that cannot be read must fail, so only files of other kinds are skipped.
    names = [name for name in names if _get_file_type(name) in types]
    names = [name for name in names if not _is_metadata(f"{root}/{name}", first_cells)]
    names = [name for name in names if ".genes." in name] or names  # Not RSEM's isoforms.
    samples = _derive_sample_names(names)
    if len(set(samples)) < len(samples):
        raise InputError(
            f"{uri} holds several files for one sample, among {format_examples(names)}."
        )
    return SampleDirectory(root, {s: f"{root}/{n}" for s, n in zip(samples, names, strict=True)})


def _get_file_type(name: str) -> tuple[int, str]:
    """Return the depth of the relative path `name`, and its extension without compression."""
    return name.count("/"), re.sub(r"\.(gz|bz2|xz)$", "", name).rpartition(".")[2]


def _is_metadata(uri: str, first_cells: Collection[str]) -> bool:
    """Return whether the file `uri`, among per-sample files, is a manifest, sample sheet or log.

    It is if it does not parse as one sample, unless it is empty or starts with one of
    `first_cells`, the first cells of valid sample files; then it is a corrupt sample. Raise
    InputError if it is a matrix of several samples.
    """
    with translate_errors(uri):
        rows, _ = _read_head(uri)
    if not rows or _find_layout(uri):
        return False
    number_count = sum(map(is_numeric, rows[-1]))
    if number_count > 3 and 2 * number_count > len(rows[-1]):
        raise InputError(f"{uri} is a table of several samples, among files of one. Move it.")
    return rows[0][0] not in first_cells


def _derive_sample_names(files: list[str]) -> list[str]:
    """Return a sample name for each relative path in `files`: its name without the common suffix.

    If the file names are not unique, use the names of their directories instead.
    """
    names = [re.sub(r"\.(gz|bz2|xz)$", "", os.path.basename(file)) for file in files]
    if len(set(names)) < len(names):
        return [os.path.dirname(file) or split_name(file)[0] for file in files]
    endings = (names[0][match.start() :] for match in re.finditer(r"[._]", names[0]))
    ending = next((end for end in endings if all(name.endswith(end) for name in names)), "")
    return [name.removesuffix(ending) for name in names]


def _read_head(uri: str) -> tuple[list[Row], str]:
    """Return the first non-blank, non-comment rows of the file `uri`, and its delimiter."""
    with open_text(uri, sniff_bytes=1 << 14) as file:
        lines = list(islice(file, _HEAD_LINES))
    delimiter = find_delimiter(lines)
    return _drop_comments(split_lines(lines, delimiter)), delimiter


def _drop_comments(rows: list[Row]) -> list[Row]:
    """Return the `rows` that are neither empty nor comments."""
    return [row for row in rows if any(row) and not row[0].startswith(COMMENTS)]


def _find_layout(uri: str) -> _Layout | None:
    """Return the header, first data row, delimiter and value column of the one-sample file `uri`.

    Return None if its first lines cannot be read, or are not a table of exactly one sample.
    """
    with suppress(InputError), translate_errors(uri):
        rows, delimiter = _read_head(uri)
        if len(rows) < 4 or len(rows[0]) < 2 or len({len(row) for row in rows}) > 1:
            return None
        header = rows[0]
        if header[0] == "N_unmapped" and len(header) == len(_STAR_HEADER):
            return _Layout(_STAR_HEADER, 0, delimiter, 1, header[0])
        if len(header) == 2 and is_numeric(header[1]) and not is_label_name(header[0]):
            return _Layout(["gene", "count"], 0, delimiter, 1, header[0])
        numeric = [n for n in range(1, len(header)) if not is_label_name(header[n])]
        numeric = [n for n in numeric if not is_text([row[n] for row in rows[1:]])]
        counts = [n for n in numeric if header[n] in _COUNT_COLUMNS]
        candidates = counts or numeric
        if len(candidates) == 1 and (counts or candidates == [len(header) - 1]):
            return _Layout(header, 1, delimiter, candidates[0], header[0])
    return None


def read_directory_grid(directory: SampleDirectory, options: ReadOptions) -> Grid:
    """Read the file of each sample in `directory`, and return them as one gene × sample matrix.

    Genes are in the order of the first file. Raise InputError if another file has different genes.
    """
    columns: list[np.ndarray] = []
    for sample, uri in directory.files.items():
        with translate_errors(uri):
            table, values, measure = _read_sample(uri, sample, options.layer)
            if not columns:
                genes, first_measure = table, measure
            elif not table.index.equals(genes.index):
                different = table.index.symmetric_difference(genes.index)
                if len(different) or table.index.has_duplicates or genes.index.has_duplicates:
                    raise InputError(
                        f"its {len(table):,} genes are not the {len(genes):,} of the first file "
                        f"({format_examples(different)}). Is it truncated, or from another "
                        "annotation?"
                    )
                values = values[table.index.get_indexer(genes.index)]
        columns.append(values)

    def iter_blocks() -> Iterator[Block]:
        """Yield the whole matrix as one block: gene ids and symbols, and all samples' values."""
        yield Block(genes.reset_index().to_numpy(object), np.hstack(columns))

    grid = Grid(list(directory.files), ["", *genes], 0, iter_blocks(), has_genes_in_rows=True)
    # A file's column of values is often named after its sample.
    grid.diagnostics.append(
        make_diagnostic("sample_files_read", column=first_measure, count=len(columns))
    )
    return grid


def _read_sample(uri: str, sample: str, layer: str | None) -> tuple[pd.DataFrame, np.ndarray, str]:
    """Read the column `layer`, or the default column, from the file `uri` of `sample`.

    Return the symbols indexed by gene id, the values with shape (gene_count, 1), and the column
    name.
    """
    layout = _find_layout(uri)
    if layout is None:
        raise InputError("it is not a table of one sample, as the other files are.")
    header = layout.header
    if layer is not None and layer not in header:
        choices = ", ".join(header[1:])
        raise InputError(f"it has no column {layer!r}. Choose --layer from {choices}.")
    index = layout.value_index if layer is None else header.index(layer)
    with open_text(uri) as file:
        rows = _drop_comments(split_lines(file, layout.delimiter))[layout.start :]
    for row in rows:
        if len(row) != len(header):
            raise InputError(f"the row of {row[0][:60]!r} has {len(row)} cells. Is it truncated?")
    table = np.array(rows, object)
    symbol = find_symbol_column(["", *header[1:]])
    symbols = {} if symbol is None else {header[symbol]: table[:, symbol]}
    numbers = to_numbers(table[:, index].tolist(), ".")[:, None]
    values = to_finite(numbers, table[:, [index]], table[:, 0].tolist(), [sample])
    return pd.DataFrame(symbols, pd.Index(table[:, 0], object)), values, header[index]
