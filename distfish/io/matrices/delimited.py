"""Read delimited text, GCT, BED, PCL, GEO series, featureCounts files and Excel sheets.

Each is one table with some annotation rows and columns. The first rows determine the layout, and
the rest is parsed in chunks on several threads.
"""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress, pairwise, takewhile
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.io import columns, tabular
from distfish.io.columns import Columns, is_text
from distfish.io.matrices.chunks import parse_regular_chunk
from distfish.io.matrices.grid import Block, Grid, parse_cells, slice_rows
from distfish.io.tabular import HEAD_ROWS, MISSING, Row, is_content, is_numeric, split_lines
from distfish.options.reading import ReadOptions

CHUNK_SIZE = 1 << 22
"""The number of characters that are parsed at a time."""
_MAX_HEAD_CELLS = 100_000
_MAX_THREADS = 4
_GEO_BEGIN, _GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"
_GCT_MISSING = re.compile(r"-666(\.0*)?")
"""What cmapPy writes for a missing annotation."""
_QUARTILES = re.compile(r"(?:[\d.]+,){2}([\d.]+)(?:,[\d.]+){2}")
"""Expression Atlas gives the minimum, quartiles and maximum in each cell."""


@dataclass(frozen=True)
class _Layout:
    """The structure of a table, as inferred from its first rows."""

    header: Row
    columns: Columns
    start: int
    """The index of the first row of values."""
    width: int
    """The number of cells in that row, including trailing empty ones."""
    delimiter: str
    decimal: str
    declared_shape: list[int]
    """The row count and sample count that a GCT file declares; otherwise empty."""
    column_table: pd.DataFrame | None
    is_gct13: bool
    ignore_rows: Sequence[str]
    """The patterns of the rows to skip."""
    has_quartiles: bool
    text_rows: list[str]
    """The names of the rows read so far that contain words instead of values."""

    def parse_rows(self, rows: list[Row]) -> Block:
        """Parse `rows` of text cells into a block of annotation cells and float32 values.

        Skip comments, repeated headers, rows that match `ignore_rows`, and rows with text instead
        of values, whose names are appended to `text_rows`. A cell of quartiles gives its median.
        """
        width = len(self.header)
        headers = (self.header, self.header[1:])
        rows = [row for row in rows if is_content(row, width) and row[:width] not in headers]
        is_gene = np.array([not _is_annotation(row, self.columns.values) for row in rows], bool)
        names = [(row[self.columns.id_index :] or [""])[0] for row in rows]
        self.text_rows.extend(name or "(no name)" for name in compress(names, ~is_gene))
        rows = list(compress(rows, is_gene & columns.match_names(names, (), self.ignore_rows)))
        if self.has_quartiles:
            rows = [[_extract_median(cell) for cell in row] for row in rows]
        return parse_cells(rows, self.header, self.columns, self.decimal)

    def build_grid(self, blocks: Iterator[Block]) -> Grid:
        """Return a `Grid`, a matrix that streams its rows, from the parsed row `blocks`.

        This layout supplies the column names and the column annotation. Diagnostics report decimal
        commas, quartile cells and, once the blocks are consumed, skipped rows of text.
        """

        def finish_blocks() -> Iterator[Block]:
            """Yield the blocks, with GCT 1.3's missing-annotation marker (-666) replaced by ''.

            After the last block, append a diagnostic to the grid if rows of text were skipped.
            """
            for labels, values in blocks:
                if self.is_gct13:
                    labels = np.vectorize(_clear_missing, [object])(labels)
                yield Block(labels, values)
            if self.text_rows:
                names, count = format_examples(sorted(self.text_rows), 12), len(self.text_rows)
                grid.diagnostics.append(
                    make_diagnostic("annotation_rows", names=names, count=count)
                )

        grid = Grid.from_header(self.header, self.columns, finish_blocks())
        grid.column_table = self.column_table
        if self.decimal == ",":
            grid.diagnostics.append(make_diagnostic("decimal_comma"))
        if self.has_quartiles:
            grid.diagnostics.append(make_diagnostic("quartiles"))
        return grid


def _extract_median(cell: str) -> str:
    """Return the median if `cell` lists quartiles, or else `cell`."""
    match = _QUARTILES.fullmatch(cell)
    return match[1] if match else cell


def _is_annotation(row: Row, indices: Sequence[int]) -> bool:
    """Return whether `row` has words, and no number, in the value columns `indices`."""
    if any(is_numeric(row[n]) for n in indices if n < len(row)):
        return False
    filled = [row[n] for n in indices if n < len(row) and row[n] not in MISSING]
    return len(indices) > 1 and len(filled) > 1 and is_text(filled)


def _clear_missing(cell: str) -> str:
    """Return '' if `cell` is GCT's marker of a missing annotation, or else `cell`."""
    return "" if _GCT_MISSING.fullmatch(cell) else cell


def read_sheet_grid(rows: list[Row], options: ReadOptions) -> Grid:
    """Infer the layout of a worksheet's `rows`, and return a matrix that parses them in blocks."""
    layout = _find_layout(rows[:HEAD_ROWS], "\t", options, is_workbook=True)
    body = rows[layout.start :]
    slices = slice_rows(len(body), layout.width)
    return layout.build_grid(layout.parse_rows(body[part]) for part in slices)


def read_text_grid(file: IO[str], options: ReadOptions) -> Grid:
    """Infer the layout of the delimited text `file`, and return a matrix that streams its rows.

    The rows are parsed lazily, so `file` must stay open until the result's `blocks` are consumed.
    """
    lines = _read_head(file)
    delimiter = tabular.find_delimiter(lines)
    # Comments are free text, in which a quote need not be closed.
    rows = [row for line in lines for row in split_lines([line.rstrip("\n")], delimiter) or [[]]]
    layout = _find_layout(rows, delimiter, options)
    is_geo = any(line.startswith(_GEO_BEGIN) for line in lines)

    def iter_blocks() -> Iterator[Block]:
        """Parse the file's data rows in chunks on a thread pool, and yield the blocks in order.

        At the end, raise InputError if a GCT or GEO file is truncated, and append a diagnostic for
        each dimension that differs from the size that a GCT file declares.
        """
        row_count = 0
        tail = ""
        pending: deque[Future[Block]] = deque()
        thread_count = min(pa.cpu_count(), _MAX_THREADS)
        with ThreadPoolExecutor(thread_count) as pool:
            chunk = "".join(lines[layout.start :])
            while chunk or pending:
                if chunk:
                    pending.append(pool.submit(_parse_chunk, chunk, layout))
                    tail = (tail + chunk[-200:])[-200:]
                    chunk = file.read(CHUNK_SIZE) + file.readline()
                if not chunk or len(pending) > thread_count:
                    block = pending.popleft().result()
                    row_count += len(block.labels)
                    yield block
        declared = layout.declared_shape
        is_truncated = declared and row_count < declared[0] and not tail.endswith("\n")
        if is_truncated or (is_geo and _GEO_END not in tail):
            raise InputError(f"it is truncated after {row_count:,} rows.")
        shape = (row_count, len(layout.columns.values))
        for axis, size, count in zip(("rows", "samples"), declared, shape, strict=False):
            if count != size:
                diagnostic = make_diagnostic(
                    "size_mismatch", expected=size, actual=count, axis=axis
                )
                grid.diagnostics.append(diagnostic)

    grid = layout.build_grid(iter_blocks())
    return grid


def _read_head(file: IO[str]) -> list[str]:
    """Read enough lines from the start of `file` to infer its layout."""
    lines: list[str] = []
    row_count = size = 0
    while line := file.readline():
        lines.append(line)
        if line.startswith("#1.3"):
            # Lift the size limit: any number of annotation rows may precede the values.
            size = -HEAD_ROWS * CHUNK_SIZE
        if line.strip() and not line.startswith(tabular.COMMENTS):
            row_count += 1
            size += len(line)
        if row_count >= HEAD_ROWS or (row_count >= 10 and size >= 8 * _MAX_HEAD_CELLS):
            break
    return lines


def _find_layout(
    rows: list[Row], delimiter: str, options: ReadOptions, is_workbook: bool = False
) -> _Layout:
    """Infer the header, column roles, first data row and decimal mark from a table's first `rows`.

    `is_workbook` means that the numbers come from a workbook, so their decimal mark is a point. A
    GCT file's line of dimensions is cleared in `rows`. Raise InputError if there are no values or
    no usable header.
    """
    declared = _pop_gct_shape(rows)
    header_index = tabular.find_header(rows)
    # GCT 1.3 states how many rows and columns are annotation.
    label_count = declared[2] + 1 if len(declared) == 4 else None
    skip_count = declared[3] if len(declared) == 4 else 0
    raw_header = rows[header_index]
    body = [n for n in range(header_index + 1, len(rows)) if is_content(rows[n], len(raw_header))]
    head = [rows[n] for n in body[skip_count:]]
    if not head and any(row[:1] == [_GEO_BEGIN] for row in rows):
        raise InputError(
            "this GEO series matrix holds no values, as is usual for RNA-seq. Use the matrix among "
            "the series' supplementary files."
        )
    if not head:
        raise InputError("it has no rows of values.")
    header = tabular.complete_header(raw_header, [] if declared else head)
    if header[0] != raw_header[0] and columns.is_sample_name_missing(header[1], head):
        raise InputError("its header is one name short, and it is not that of the first column.")
    if label_count is None:
        # Rows of words below the header, such as each sample's group, are not values.
        numeric = [n for n, cell in enumerate(head[-1]) if n and is_numeric(cell)]
        skip_count = len(list(takewhile(lambda row: _is_annotation(row, numeric), head)))
        head = head[skip_count:]
    roles = columns.assign_columns(header, head, options, label_count)
    names = [header[n] for n in roles.values]
    id_name = header[roles.id_index]
    is_unknown = id_name and not columns.is_label_name(id_name)
    if is_unknown and not options.id_column and _is_value_row(names):
        raise InputError(
            f"its first row, of {id_name!r}, holds numbers. Add a header with the samples' names; "
            f"or, if those are the names, use --id-column {id_name!r}."
        )
    sample = head[: max(10, _MAX_HEAD_CELLS // len(header))]
    numbers = [row[n] for row in sample for n in roles.values if n < len(row)]
    matches = [bool(_QUARTILES.fullmatch(cell)) for cell in numbers[:200]]
    has_quartiles = 2 * sum(matches) > len(matches)
    decimal = "."
    if not (is_workbook or has_quartiles):
        decimal = tabular.find_decimal(numbers, delimiter, options.decimal)
    annotation = {
        next(filter(None, rows[n][: roles.values[0]]), f"row {n + 1}"): [
            _clear_missing((rows[n][c : c + 1] or [""])[0]) for c in roles.values
        ]
        for n in body[:skip_count]
    }
    return _Layout(
        header,
        roles,
        start=body[skip_count],
        width=max(len(head[0]), len(header)),
        delimiter=delimiter,
        decimal=decimal,
        declared_shape=declared[:2],
        column_table=pd.DataFrame(annotation) if annotation else None,
        is_gct13=label_count is not None,
        ignore_rows=options.ignore_rows,
        has_quartiles=has_quartiles,
        text_rows=list(annotation),
    )


def _is_value_row(names: Row) -> bool:
    """Return whether the supposed sample `names` of a header are really a row of values.

    They are if all are numeric or missing, unless they are distinct integers (numbered samples).
    """
    if not all(name in MISSING or is_numeric(name) for name in names):
        return False
    return len(set(names)) < len(names) or not all(name.isdecimal() for name in names)


def _pop_gct_shape(rows: list[Row]) -> list[int]:
    """Return the numbers on the second line of a GCT file, and clear that line in `rows`.

    Return an empty list for other formats.
    """
    filled = [n for n, row in enumerate(rows) if any(row)]
    for version, shape in pairwise(filled[:6]):
        numbers = " ".join(rows[shape]).split()
        if rows[version][0] in ("#1.2", "#1.3") and all(map(str.isdecimal, numbers)):
            rows[shape] = []
            return [int(number) for number in numbers]
    return []


def _parse_chunk(chunk: str, layout: _Layout) -> Block:
    """Parse `chunk`, whole lines of a table, into a block of annotation cells and float32 values.

    Try Arrow first, and parse cell by cell if it has comments, text values or uneven rows.
    """
    syntax = (layout.header, layout.columns, layout.width, layout.delimiter, layout.decimal)
    block = parse_regular_chunk(chunk, *syntax)
    return block or layout.parse_rows(split_lines(io.StringIO(chunk), layout.delimiter))
