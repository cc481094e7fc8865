"""Assign each sample its tissue, donor and covariates from a sample table."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distfish.core.diagnostics import Diagnostic, make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.io.tabular import MISSING, Row, find_decimal, to_numbers
from distfish.options.reading import ReadOptions
from distfish.preparation.factors import compute_basis, encode_covariate

_MAX_CATEGORY_CODES = 10
_to_dotted = partial(re.compile(r"[\W_]").sub, ".")
# Each possible cause of mismatched sample ids, with the function that normalizes it away.
_NORMALIZERS: dict[str, Callable[[str], str]] = {
    "they differ in letter case": str.casefold,
    "one side has dots or underscores for dashes or spaces, as R writes names": _to_dotted,
    "one side has the X that R puts before a leading digit": lambda name: re.sub(
        r"^X(?=\d)", "", _to_dotted(name)
    ),
    "one side has lost its leading zeros": lambda name: name.lstrip("0"),
    "one side has the paths of files": lambda name: re.sub(r".*/|(\.\w+)?\.[bs]am$", "", name),
}


class SampleGroup(NamedTuple):
    """The samples of one tissue."""

    columns: np.ndarray
    """Their column indices in the matrix."""
    covariates: dict[str, list[Any]]
    """Floats, or text for categories."""
    donors: list[str]
    """Empty if the table names none."""


def group_samples(
    samples: Row,
    name: str,
    table: pd.DataFrame | None,
    annotation: pd.DataFrame | None,
    options: ReadOptions,
    diagnostics: list[Diagnostic],
) -> dict[str, SampleGroup]:
    """Return the column indices, covariates and donors of the `samples` of each tissue, by name.

    They come from the user's sample `table`, or else from the matrix's own `annotation`, which has
    a row for each sample. Without a tissue column, there is one tissue, `name`. Samples that
    `table` omits or that have no tissue are dropped. Notes are appended to `diagnostics`.
    """
    tissue = options.tissue_column
    if table is not None and tissue is None:
        tissue = find_tissue_column(list(table))
    requested = [*filter(None, [tissue, options.donor_column]), *options.covariates]
    columns = list(dict.fromkeys(requested))
    if table is None:
        if not columns:
            return {name: SampleGroup(np.arange(len(samples)), {}, [])}
        if annotation is None or annotation.columns.empty:
            raise InputError(
                f"there is no table to take {format_examples(columns)} from; give --samples."
            )
        rows = _select_columns(annotation, columns)
    elif columns:
        rows = join_table(samples, table, columns, options.sample_column, diagnostics)
    else:
        raise InputError(
            "--samples needs --tissue-column, --donor-column or --covariates. The table's columns "
            f"are {format_examples(table.columns, 30)}."
        )
    unlabelled = rows.index[rows[tissue].isin(("", "NA"))] if tissue else []
    if tissue and len(unlabelled):
        names = format_examples([samples[n] for n in unlabelled])
        count = len(unlabelled)
        diagnostics.append(
            make_diagnostic("unlabelled_samples", count=count, column=tissue, names=names)
        )
        rows = rows[~rows.index.isin(unlabelled)]
    if rows.empty:
        raise InputError(f"no sample has a value for {format_examples(columns)}.")
    rows = rows.apply(_unify_case, diagnostics=diagnostics)
    covariates = {key: _parse_covariate(rows[key], diagnostics) for key in options.covariates}
    diagnostics += _find_redundant_covariates(covariates)
    indices = rows.groupby(tissue).indices if tissue else {name: np.arange(len(rows))}
    if tissue:
        diagnostics.append(make_diagnostic("tissues_split", count=len(indices), column=tissue))
    donor_cells = rows[options.donor_column] if options.donor_column else []
    donors = np.array(["" if cell in MISSING else cell for cell in donor_cells], object)
    return {
        str(key): SampleGroup(
            rows.index.to_numpy()[part],
            {column: values[part].tolist() for column, values in covariates.items()},
            donors[part].tolist() if options.donor_column else [],
        )
        for key, part in indices.items()
    }


def find_tissue_column(columns: Row) -> str | None:
    """Return the name in `columns` that is 'SMTSD' or else 'tissue', ignoring case, or None."""
    by_case = {column.casefold(): column for column in columns}
    return by_case.get("smtsd") or by_case.get("tissue")  # SMTSD is GTEx's.


def _unify_case(column: pd.Series, diagnostics: list[Diagnostic]) -> pd.Series:
    """Return `column` with values that differ only in case replaced by their most frequent form.

    A change is reported in `diagnostics`. `Female` among `female` is a typo, but a column of only
    one value of up to three characters, such as the genotypes `AA`, `Aa` and `aa`, is unchanged.
    """
    spellings: dict[str, list[str]] = {}
    for cell, _ in sorted(Counter(column).items(), key=lambda item: (-item[1], item[0])):
        if cell not in MISSING:
            spellings.setdefault(cell.casefold(), []).append(cell)
    canonical = {cell: cells[0] for cells in spellings.values() for cell in cells[1:]}
    if not canonical or (len(spellings) == 1 and len(next(iter(spellings))) <= 3):
        return column
    variants, values = format_examples(canonical), format_examples(canonical.values())
    note = make_diagnostic("case_merged", column=str(column.name), variants=variants, values=values)
    diagnostics.append(note)
    return column.map(lambda cell: canonical.get(cell, cell))


def _find_redundant_covariates(covariates: dict[str, np.ndarray]) -> list[Diagnostic]:
    """Return a diagnostic for each covariate that depends linearly on earlier ones."""

    def compute_rank(*names: str) -> int:
        """Return the rank of the design matrix of the covariates `names`."""
        columns = np.hstack([encode_covariate(covariates[name]) for name in names])
        return int(compute_basis(columns).shape[1])

    names = list(covariates)
    diagnostics = []
    for index, name in enumerate(names[1:], 1):
        for others in (*([other] for other in names[:index]), names[:index]):
            if compute_rank(name) and compute_rank(*others, name) == compute_rank(*others):
                listing = " and ".join(others)
                diagnostics.append(
                    make_diagnostic("redundant_covariate", column=name, others=listing)
                )
                break
    return diagnostics


def _select_columns(table: pd.DataFrame, columns: Row) -> pd.DataFrame:
    """Return `columns` of `table`. Raise InputError unless each occurs exactly once."""
    for column in columns:
        count = list(table.columns).count(column)
        if count != 1:
            raise InputError(
                f"the sample table has {count or 'no'} columns named {column!r}. Its columns are "
                f"{format_examples(table.columns, 30)}."
            )
    return table[columns]


def find_id_column(samples: set[str], table: pd.DataFrame, key: str | None) -> pd.Series:
    """Return the column of sample ids in `table`: `key`, or else the one with most of `samples`.

    Raise InputError if `key` does not name exactly one column, or if two different columns tie.
    """
    choices = [ids for _, ids in (_select_columns(table, [key]) if key else table).items()]
    matched = [len(samples.intersection(ids)) for ids in choices]
    ids = choices[int(np.argmax(matched))]
    for other, count in zip(choices, matched, strict=True):
        if count == max(matched) > 0 and not other.equals(ids):
            raise InputError(
                f"both {ids.name!r} and {other.name!r} of the sample table hold its sample ids. "
                "Choose with --sample-column."
            )
    return ids


def join_table(
    samples: Row, table: pd.DataFrame, columns: Row, key: str | None, diagnostics: list[Diagnostic]
) -> pd.DataFrame:
    """Return `columns` of the sample `table` for the `samples` it lists, indexed by sample index.

    `key` is the name of the id column, or None to detect it. The matched and unlisted samples are
    reported in `diagnostics`. Raise InputError if no sample matches, if ids are spelled
    differently, or if a sample has conflicting rows.
    """
    present = set(samples)
    ids = find_id_column(present, table, key)
    listed = set(ids)
    unlisted = [sample for sample in samples if sample not in listed]
    is_known = key or len(unlisted) < len(samples)
    check_spelling(unlisted, present, [ids] if is_known else [c for _, c in table.items()])
    rows = _select_columns(table, columns).set_axis(ids.to_numpy())[ids.isin(present).to_numpy()]
    rows = rows[~rows.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    if rows.index.has_duplicates:
        duplicates = rows.index[rows.index.duplicated()].unique()
        raise InputError(
            f"the sample table has conflicting rows for {format_examples(duplicates)}."
        )
    column = str(ids.name or "name")
    diagnostics.append(
        make_diagnostic("table_matched", count=len(rows), total=len(table), column=column)
    )
    if unlisted:
        names = format_examples(unlisted)
        diagnostics.append(make_diagnostic("unlisted_samples", count=len(unlisted), names=names))
    return rows.set_axis(pd.Index(samples).get_indexer(rows.index)).sort_index()


def check_spelling(unlisted: Row, samples: set[str], columns: list[pd.Series]) -> None:
    """Raise InputError if the sample table lists none of a matrix's `samples`, or misspells some.

    `unlisted` are the samples that the table lacks, and `columns` are its columns that may contain
    ids. A misspelled id differs only in case, punctuation, R's X prefix, leading zeros or a file
    path. The message names the likely cause.
    """
    if not unlisted:
        return

    def build_error(ids: pd.Series, cause: str) -> InputError:
        """Return an error that lists the unmatched samples and table `ids`, followed by `cause`."""
        unmatched = [name for name in ids if name not in samples]
        return InputError(
            f"{len(unlisted):,} of its {len(samples):,} samples ({format_examples(unlisted)}) are "
            f"not among the sample table's {len(ids):,} ({format_examples(unmatched)}). {cause}"
        )

    for cause, normalize in _NORMALIZERS.items():
        normalized = set(map(normalize, unlisted))
        for ids in columns:
            if any(normalize(name) in normalized for name in set(ids) - samples if name):
                raise build_error(ids, f"It seems that {cause}; make them agree.")
    if len(unlisted) < len(samples):
        return
    for ids in columns:
        if _list_prefixes(unlisted) & set(ids) or _list_prefixes(list(ids)) & samples:
            raise build_error(ids, "It seems that one side names donors, and the other samples.")
    ids = max(columns, key=pd.Series.nunique)
    raise build_error(ids, "Is it the right table, and the right --sample-column?")


def _list_prefixes(names: Row) -> set[str]:
    """Return every prefix of `names` that ends before a dash, underscore or dot."""
    return {name[: match.start()] for name in names for match in re.finditer(r"(?<=.)[-_.]", name)}


def _parse_covariate(column: pd.Series, diagnostics: list[Diagnostic]) -> np.ndarray:
    """Return the text `column` as floats with NaN, or as strings if any cell is non-numeric.

    Among strings, a missing value is the category 'NA'. The type is reported in `diagnostics`.
    Raise InputError if a continuous covariate has a few non-numeric values, which are likely typos.
    """
    # "None" is a common category, as of treatments.
    cells = ["NA" if cell in MISSING and cell != "None" else cell for cell in column]
    values = to_numbers(cells, find_decimal(cells, "\t"))
    words = sorted({cell for cell, value in zip(cells, values, strict=True) if np.isinf(value)})
    numbers = np.unique(values[np.isfinite(values)])
    # Batches 1, 2 and "pilot" are categories, but one typo must not make ages categorical.
    is_continuous = len(numbers) > _MAX_CATEGORY_CODES or (numbers % 1).any()
    if 0 < len(words) < len(numbers) and is_continuous:
        raise InputError(
            f"the covariate {column.name!r} is numbers but for {format_examples(words)}. Correct "
            "those, or write NA."
        )
    kind = f"{len(set(cells)):,} categories" if words else "numbers"
    code = "incomplete_covariate" if "NA" in cells else "covariate_type"
    diagnostics.append(
        make_diagnostic(code, column=str(column.name), kind=kind, count=cells.count("NA"))
    )
    return np.array(cells, dtype=object) if words else values
