"""Export tables as TSV files and Excel workbooks, without letting names become other types."""

import io
import logging
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from distfish.core.errors import InputError, ResourceError
from distfish.system.files import import_optional, open_atomic
from distfish.system.temporary import create_temporary_directory

log = logging.getLogger(__name__)

MAX_EXCEL_ROWS = 1_048_576


def write_tsv(table: pd.DataFrame, uri: Any) -> None:
    """Write ``table`` to ``uri``. Text that would be a spreadsheet formula gets a leading '."""
    table = table.copy(deep=False)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        names = table[column].unique()
        unsafe = [name for name in names if isinstance(name, str) and name[:1] in tuple("=+-@\t\r")]
        if unsafe:
            log.warning(
                "%d names in %s would be formulas, and now begin with '.", len(unsafe), column
            )
            cells = table[column].astype(object)
            table[column] = cells.mask(cells.isin(unsafe), "'" + cells.astype(str))
    with open_atomic(uri) as file:
        table.to_csv(file, sep="\t", index=False, lineterminator="\n", mode="wb")


def write_workbook(tables: Mapping[str, pd.DataFrame], uri: Any) -> None:
    """Write each table to a sheet, with text typed as text, so that SEPT2 never becomes a date."""
    xlsxwriter = import_optional("xlsxwriter", "excel", f"Writing {uri}")
    for name, table in tables.items():
        if len(table) >= MAX_EXCEL_ROWS:
            raise InputError(
                f"The table {name} has {len(table):,} rows, and Excel holds "
                f"{MAX_EXCEL_ROWS - 1:,}. Export it as .tsv."
            )
    content = io.BytesIO()
    try:
        with create_temporary_directory() as scratch:
            book = xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": scratch})
            _add_sheets(book, tables)
            book.close()
    except (OSError, xlsxwriter.exceptions.FileCreateError) as error:
        raise ResourceError(
            f"Cannot make {uri}: {error}. Point TMPDIR to a larger disk, or export as .tsv."
        ) from None
    with open_atomic(uri) as file:
        file.write(content.getvalue())


def _add_sheets(book: Any, tables: Mapping[str, pd.DataFrame]) -> None:
    """Add a sheet for each of ``tables`` to the XlsxWriter workbook ``book``."""
    text = book.add_format({"num_format": "@"})  # The cell stays text after it is edited.
    for name, table in tables.items():
        sheet = book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for column, title in enumerate(table.columns):
            sheet.write_string(0, column, str(title), text)
        for row, cells in enumerate(table.itertuples(index=False, name=None), 1):
            for column, cell in enumerate(cells):
                if pd.isna(cell) is True:
                    continue
                if pd.api.types.is_bool(cell):
                    sheet.write_boolean(row, column, bool(cell))
                elif pd.api.types.is_number(cell) and math.isfinite(cell):
                    sheet.write_number(row, column, cell)
                else:
                    sheet.write_string(row, column, str(cell), text)
