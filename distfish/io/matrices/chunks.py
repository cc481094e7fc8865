"""Parse regular chunks of text with Arrow. A result of None defers to the cell-by-cell parser."""

import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from distfish.io.columns import Columns
from distfish.io.matrices.grid import Block
from distfish.io.tabular import MISSING, Row, split_lines

_MAX_NARROW_WIDTH = 400
"""Arrow has an overhead for each column of each chunk, which dominates above this width."""


def parse_regular_chunk(
    chunk: str, header: Row, columns: Columns, width: int, delimiter: str, decimal: str
) -> Block | None:
    """Parse `chunk`, whole lines of a table, with Arrow into annotation cells and float32 values.

    Return None if it needs the slower parser: for comments, repeated headers, uneven rows, or
    values that are text or infinite. `width` is the number of cells in a row, including trailing
    empty ones, and `decimal` is the decimal mark.
    """
    is_contiguous = columns.values[-1] - columns.values[0] + 1 == len(columns.values)
    is_wide = width > _MAX_NARROW_WIDTH or delimiter == " "
    parse = _parse_flat if is_contiguous and is_wide else _parse_by_columns
    try:
        block = parse(chunk.encode(), columns, width, delimiter, decimal)
    except pa.ArrowInvalid:
        return None
    if block is None:
        return None
    labels, trailing = np.hsplit(block.labels, [len(columns.labels)])
    is_header = (labels == np.array([header[n] for n in columns.labels], object)).all(axis=1)
    return None if trailing.any() or is_header.any() else Block(labels, block.values)


def _read_csv(
    text: pa.Buffer, types: list[pa.DataType], decimal: str, **parsing: object
) -> pa.Table:
    """Parse `text` as columns of `types`, without a header. `parsing` has Arrow's ParseOptions."""
    names = list(map(str, range(len(types))))
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(**parsing),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=MISSING,
            decimal_point=decimal,
            check_utf8=False,
        ),
    )


def _parse_by_columns(
    chunk: bytes, columns: Columns, width: int, delimiter: str, decimal: str
) -> Block | None:
    """Parse the lines `chunk` as `width` Arrow columns, into text cells and float32 values.

    `columns.values` are the numeric columns. Return None for comments, leftover quotes, infinite
    values or no rows. Arrow raises ArrowInvalid for uneven rows or non-numeric values.
    """
    numeric = set(columns.values)
    # Through float64, so that the rounding is that of every other format.
    types = [pa.float64() if n in numeric else pa.string() for n in range(width)]
    table = _read_csv(pa.py_buffer(chunk), types, decimal, delimiter=delimiter)
    texts = [pc.utf8_trim_whitespace(table.column(n)) for n in range(width) if n not in numeric]
    has_comments = 0 not in numeric and pc.any(pc.match_substring_regex(texts[0], "^[#!]")).as_py()
    has_quotes = any(pc.any(pc.starts_with(text, '"')).as_py() for text in texts)
    if has_comments or has_quotes or not len(table):
        return None
    values = np.empty((len(table), len(numeric)), np.float32)
    start = 0
    for batch in table.select(columns.values).to_batches():
        with np.errstate(over="ignore"):
            values[start : start + len(batch)] = batch.to_tensor(True, row_major=False).to_numpy()
        start += len(batch)
    labels = np.column_stack([text.to_numpy() for text in texts])
    return None if np.isinf(values).any() else Block(labels, values)


def _parse_flat(
    chunk: bytes, columns: Columns, width: int, delimiter: str, decimal: str
) -> Block | None:
    """Parse the lines `chunk` of a wide table into text cells and float32 values.

    The adjacent columns `columns.values` are parsed as one long Arrow column, which avoids Arrow's
    overhead per column. A sentinel infinity after each row verifies that it has `width` cells.
    Return None for comments, uneven rows or infinite values; text values raise ArrowInvalid.
    """
    first, count = columns.values[0], len(columns.values)
    separator = delimiter.encode()
    trailing_count = width - first - count
    field = rb'(?:"(?:[^"]|"")*+"|[^"%b]*+)' % re.escape(separator)
    leading = re.compile(rb"(?:%b%b){%d}" % (field, re.escape(separator), first))
    labels: list[str] = []
    parts: list[bytes | memoryview] = []
    for line in io.BytesIO(chunk):
        if line == b"\n":
            continue
        match = leading.match(line)
        if not match or line.startswith((b"#", b"!")):
            return None
        label = match[0]
        values = memoryview(line)[match.end() : len(line) - line.endswith(b"\n")]
        if trailing_count:
            rest, *trailing = bytes(values).rsplit(separator, trailing_count)
            label += separator.join(trailing) + separator
            values = memoryview(rest)
        labels.append(label[:-1].decode())
        parts += [values, b"\ninf\n"]
    if not labels:
        return None
    text = np.frombuffer(bytearray().join(parts), np.uint8)
    # Replace each delimiter with a line break, in place.
    text += (text == separator[0]).view(np.uint8) * np.uint8((ord("\n") - separator[0]) % 256)
    parsing = {"delimiter": delimiter, "ignore_empty_lines": delimiter == " "}
    column = _read_csv(pa.py_buffer(text), [pa.float64()], decimal, **parsing).column(0)
    if len(column) != len(labels) * (count + 1):
        return None
    table = column.cast(pa.float32()).to_numpy().reshape(len(labels), count + 1)
    is_infinite = np.isinf(table)
    rows = split_lines(labels, delimiter)
    is_aligned = np.count_nonzero(is_infinite) == len(rows) and is_infinite[:, -1].all()
    if not is_aligned or any(len(row) != first + trailing_count for row in rows):
        return None
    return Block(np.array(rows, object), table[:, :-1])
