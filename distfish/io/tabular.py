"""Parse delimited text and workbooks into rows of text cells, and cells into numbers."""

import csv
import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from distfish.core.errors import InputError
from distfish.system import files

type Row = list[str]

_NA_SPELLINGS = ("NA", "N/A", "n/a", "na", "#N/A", "<NA>")
MISSING = ("", *_NA_SPELLINGS, "NaN", "nan", "NAN", "null", "NULL", "None")
"""The cells that denote a missing value."""
COMMENTS = ("#", "!")
HEAD_ROWS = 200
"""The number of rows from which the layout of a table is inferred."""

_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_UNGROUPED = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0}]\d{{3}})+([{1}]\d*)?$"
_OTHER_MARK = {".": ",", ",": "."}


def is_numeric(cell: str) -> bool:
    """Return whether `cell` has the form of a number, with either decimal mark."""
    return _NUMERIC.fullmatch(cell) is not None


def as_text(value: Any) -> str:
    """Format a cell of a workbook or data frame: 3.0 as '3', and a missing value as ''."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode().strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def count_cells(row: Row) -> int:
    """Return the length of `row` without its trailing empty cells."""
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def split_lines(lines: Iterable[str], delimiter: str) -> list[Row]:
    """Split each of `lines` into cells, without quotes and surrounding spaces."""
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def find_delimiter(lines: Sequence[str], candidates: str = ";,| ") -> str:
    """Return tab if most `lines` have one, or else the best character of `candidates`.

    The best one splits the most lines into equally many cells. Tab is also the fallback.
    """
    lines = [line for line in lines if line.strip() and not line.startswith(COMMENTS)][:30]
    if 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "\t"
    unquoted = [re.sub(r'"[^"]*"', "x", line).strip() for line in lines]

    def score_delimiter(delimiter: str) -> tuple[bool, int]:
        """Return the sort key of `delimiter`, in which higher is better.

        The key is whether it is `;` or `,`, and the largest number of lines that contain it equally
        often. It is (False, 0) unless over half of the lines contain it.
        """
        counts = Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        is_common = 2 * counts.total() > len(unquoted)
        # Spaces and bars also occur within names, so they come last.
        return is_common and delimiter in ";,", max(counts.values()) if is_common else 0

    best = max(candidates, key=score_delimiter)
    return best if score_delimiter(best)[1] else "\t"


def find_header(rows: Sequence[Row]) -> int:
    """Return the index of the header: the first of `rows` that is about as wide as the table.

    Titles and comments are skipped, except for a commented header such as BED's `#Chr start end`.
    """
    widths = [count_cells(row) for row in rows]
    body = [n for n, row in enumerate(rows) if widths[n] and not row[0].startswith(COMMENTS)]
    if not body:
        raise InputError("it holds no table.")
    median = sorted(widths[n] for n in body)[len(body) // 2]
    first = next(
        n
        for n in body
        if widths[n] >= max(median - 1, min(median, 2))
        and (median < 3 or sum(map(bool, rows[n])) > 1 or n == body[-1] or widths[n] == median)
    )
    previous = next((n for n in reversed(range(first)) if widths[n]), first)
    is_commented = rows[previous][0].startswith("#") and widths[previous] >= max(median, 2)
    return previous if is_commented and any(map(is_numeric, rows[first])) else first


def find_decimal(cells: Iterable[str], delimiter: str, option: str = "auto") -> str:
    """Return the decimal mark, '.' or ',', that most of the numeric `cells` use.

    An `option` of 'point' or 'comma' overrides the detection. Without evidence, return ',' if
    `delimiter` is ';' and '.' otherwise, but raise InputError if an ambiguous cell such as 1,234
    has the other mark.
    """
    if option != "auto":
        return {"point": ".", "comma": ","}[option]
    default_mark = "," if delimiter == ";" else "."
    ambiguous_cell = None
    votes: Counter[str] = Counter()
    for cell in cells:
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        if mark not in cell or not is_numeric(cell):
            continue
        if cell.count(mark) > 1:
            votes[_OTHER_MARK[mark]] += 1
        elif not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
            votes[mark] += 1
            if votes[mark] > HEAD_ROWS:
                break
        elif mark != default_mark:
            ambiguous_cell = cell
    if votes:
        return votes.most_common(1)[0][0]
    if ambiguous_cell:
        raise InputError(
            f"{ambiguous_cell!r} may have a decimal mark or a thousands separator. Specify the "
            "decimal mark with --decimal=point or --decimal=comma."
        )
    return default_mark


def to_numbers(cells: Sequence[str], decimal: str) -> np.ndarray:
    """Parse `cells` as float64, with the decimal mark `decimal`.

    A missing value becomes NaN, and any other text becomes infinity.
    """
    text = pc.replace_substring(pa.array(cells, pa.large_string()), "−", "-")
    is_missing = pc.is_in(text, pa.array(MISSING, text.type))
    thousands = _OTHER_MARK[decimal]
    has_separator = pc.match_substring(text, thousands)
    if pc.any(has_separator).as_py():
        is_grouped = pc.match_substring_regex(text, _GROUPED.format(thousands, decimal))
        stripped = pc.replace_substring(text, thousands, "")
        text = pc.if_else(has_separator, pc.if_else(is_grouped, stripped, "text"), text)
    text = pc.replace_substring(text, decimal, ".")
    text = pc.if_else(
        pc.match_substring_regex(text, _UNGROUPED), text, pc.if_else(is_missing, "nan", "inf")
    )
    return np.asarray(pc.cast(text, pa.float64()).to_numpy())


def read_sheets(uri: Any, sheet: str | None = None) -> dict[str, list[Row]]:
    """Return the rows of each visible, non-empty sheet of a workbook, or only of `sheet`."""
    calamine = files.import_optional("python_calamine", "excel", f"Reading {uri}")
    with files.open_file(uri) as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"it has no sheet {sheet!r}, only {', '.join(book.sheet_names)}.")
    visible = calamine.SheetVisibleEnum.Visible
    names = [sheet] if sheet else [s.name for s in book.sheets_metadata if s.visible == visible]
    sheets = {}
    for name in names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        if rows:
            sheets[name] = [[as_text(cell) for cell in row] for row in rows]
    if not sheets:
        raise InputError("it holds no table.")
    return sheets


def read_rows(uri: Any, delimiters: str = ";,| ") -> list[Row]:
    """Return all rows of a small text file, or of the largest sheet of a workbook."""
    if files.split_name(uri)[1] in files.EXCEL:
        return max(read_sheets(uri).values(), key=len)
    with files.open_text(uri) as file:
        lines = file.readlines()
    return split_lines(lines, find_delimiter(lines, delimiters))


def complete_header(header: Row, body: Sequence[Row]) -> Row:
    """Return `header` without trailing empty cells, and with '' prepended if it is one cell short.

    R omits the header of the row names. That is assumed if most data rows in `body` are one cell
    longer than `header`.
    """
    width = count_cells(header)
    longer_count = sum(count_cells(row) == width + 1 for row in body)
    is_short = header[0] and 2 * longer_count > len(body) and all(len(row) > width for row in body)
    return ["", *header[:width]] if is_short else header[:width]


def is_content(row: Row, width: int) -> bool:
    """Return whether `row`, in a table of `width` columns, is neither empty nor a comment."""
    return any(row) and not (row[0].startswith(COMMENTS) and count_cells(row) < max(width, 2))


def read_table(source: Any) -> pd.DataFrame:
    """Read a small table with a header from a path or a data frame, with every cell as text."""
    if not files.is_path(source):
        frame = pd.DataFrame(source)
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
            frame = frame.reset_index(allow_duplicates=True)
        return frame.astype(object).map(as_text).rename(columns=as_text)
    with files.translate_errors(source):
        if files.split_name(source)[1] in files.PARQUET:
            with files.open_file(source) as file:
                return read_table(pd.read_parquet(file))
        rows = read_rows(source)
        start = find_header(rows[:HEAD_ROWS])
        body = [row for row in rows[start + 1 :] if is_content(row, count_cells(rows[start]))]
        header = complete_header(rows[start], body)
        width = len(header)
        for row in body:
            if count_cells(row) > width:
                raise InputError(f"the row of {row[0]!r} has more cells than the header's {width}.")
        cells = [(row + [""] * width)[:width] for row in body if row[:width] != header]
        return pd.DataFrame(cells, columns=header, dtype=object)
