"""Select and merge the sample tables that describe a matrix, when each cohort has one."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.io.matrices.samples import check_spelling, find_id_column, find_tissue_column
from distfish.io.matrices.split import hash_json
from distfish.io.tabular import MISSING, Row, read_table
from distfish.options.reading import ReadOptions

_MERGED_ID = "sample id"
_BLANKS = [text for text in MISSING if text != "None"]  # "None" is a common category.


def list_sample_tables(samples: Any) -> list[Any]:
    """Return the value of the option `samples` as a list of paths and tables."""
    if samples is None:
        return []
    return list(samples) if isinstance(samples, list | tuple) else [samples]


def read_sample_tables(samples: Any) -> list[pd.DataFrame]:
    """Read each table of the option `samples`, with every cell as text."""
    return [read_table(table) for table in list_sample_tables(samples)]


def hash_sample_tables(tables: Sequence[pd.DataFrame]) -> str:
    """Return a digest of the tables' content, in any order; empty if there is no table."""
    return hash_json(sorted(table.to_csv() for table in tables)) if tables else ""


def select_sample_table(
    tables: Sequence[pd.DataFrame], samples: Row, options: ReadOptions
) -> tuple[pd.DataFrame | None, ReadOptions]:
    """Return one sample table for a matrix's `samples`, merged from the `tables` that list any.

    Also return `options`, with `sample_column` set to that table's id column. With one table or
    none, return it (or None) and `options` unchanged. Raise InputError if several tables conflict,
    or if none of them lists a sample.
    """
    if len(tables) < 2:
        return next(iter(tables), None), options
    key = options.sample_column
    if key and not any(key in table for table in tables):
        raise InputError(f"no sample table has the column {key!r} of --sample-column.")
    matching = []
    present = set(samples)
    for table in tables:
        ids = find_id_column(present, table, key if key in table else None)
        if ids.isin(present).any():
            matching.append((table, ids))
    if not matching:
        check_spelling(samples, present, [ids for table in tables for _, ids in table.items()])
    if len(matching) == 1:
        table, ids = matching[0]
        return table, options.model_copy(update={"sample_column": ids.name})
    merged = _merge_tables(matching, present, options)
    return merged, options.model_copy(update={"sample_column": _MERGED_ID})


def _merge_tables(
    tables: Sequence[tuple[pd.DataFrame, pd.Series]], samples: set[str], options: ReadOptions
) -> pd.DataFrame:
    """Merge sample `tables` into one, with a row for each of `samples` that any of them lists.

    Each table is paired with its column of ids, which become the column 'sample id'. Raise
    InputError if tables give a sample different values, or if a column that `options` need is
    present for only some samples.
    """
    parts = []
    for table, ids in tables:
        part = table.loc[:, ~table.columns.duplicated(keep=False) & (table.columns != "")]
        column = find_tissue_column(list(part))
        if options.tissue_column is None and column:
            part = part.assign(tissue=part[column])
            part = part if column == "tissue" else part.drop(columns=column)
        parts.append(part.assign(**{_MERGED_ID: ids})[ids.isin(samples)])
    rows = pd.concat(parts).set_index(_MERGED_ID)
    required = [options.tissue_column or "tissue", options.donor_column, *options.covariates]
    for name in rows.columns.intersection([*required, *options.within]):
        is_listed = rows[name].notna().groupby(level=0).any()
        if not is_listed.all():
            raise InputError(
                f"the sample table of {format_examples(is_listed.index[~is_listed])} has no column "
                f"{name!r}, which another table of this matrix has. Add it, or spell it alike."
            )
    rows = rows.mask(rows.isin(_BLANKS))
    repeated = rows[rows.index.duplicated(keep=False)]
    for name, values in repeated.items():
        numbers = pd.to_numeric(values, errors="coerce")  # 30 and 30.0 are one value.
        is_conflict = values.mask(numbers.notna(), numbers).groupby(level=0).nunique() > 1
        if is_conflict.any():
            raise InputError(
                f"the sample tables give {format_examples(is_conflict.index[is_conflict])} "
                f"different values of {name!r}. Make them agree, or give each cohort its own "
                "sample ids."
            )
    return rows.groupby(level=0).first().fillna("").reset_index()
