"""Determine the type, donor and sample of each cell from its labels and --samples."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from distfish.core.diagnostics import Diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.core.limits import MAX_TISSUE_SAMPLES
from distfish.io.columns import normalize_header
from distfish.io.matrices.samples import SampleGroup, find_tissue_column, group_samples, join_table
from distfish.io.tabular import Row, as_text
from distfish.options.reading import ReadOptions
from distfish.preparation.metacells import MIN_STRATUM_SIZE

_TYPE_LABEL = re.compile(r"celltypes?|cellontologyclass|seuratannotations")
_DONOR_LABEL = re.compile(
    r"(donor|patient|individual|subject|participant|mouse|animal)(id|name)?|ind"
)
_SAMPLE_LABEL = re.compile(
    r"(sample|batch|library|lane|channel|replicate)(id|name)?|origident|condition|stim(ulation)?"
    r"|treatment|timepoint|disease|genotype|tissue|organ|assay"
)
_BARCODE = r"[ACGT]{12,}"
_LIBRARY_LABEL = "library (by barcode)"
MAX_TYPE_SAMPLES = MAX_TISSUE_SAMPLES // 10
MAX_TEST_TYPES, MAX_TEST_CELLS = 4, 2000


class Labels(NamedTuple):
    """The grouping of cells. Tables and series are indexed by each cell's row in the matrix."""

    groups: dict[str, SampleGroup]
    """The cells of each tissue."""
    within: pd.DataFrame
    """The labels whose combination identifies a cell's sample (its stratum)."""
    candidates: pd.DataFrame
    """The other categorical labels, which may be sample labels under unfamiliar names."""
    cell_types: pd.Series
    """Each cell's type. It is constant if no label has the name of a cell type."""
    test_cells: list[np.ndarray]
    """The indices of the cells in which candidates are tested, independent of ``--tissues``."""


def label_cells(
    cells: pd.DataFrame,
    name: str,
    table: pd.DataFrame | None,
    options: ReadOptions,
    notes: list[Diagnostic],
) -> Labels:
    """Group the cells into tissues, and choose the annotation columns that identify their samples.

    ``cells`` has the source's annotations, indexed by barcode. ``table`` is that of ``--samples``,
    and its columns take precedence. ``name`` is the tissue's name if no column splits the cells.
    Drop the cells outside ``--subset``, and append diagnostics to ``notes``.
    """
    barcodes = cells.index.tolist()
    cells = cells.rename(columns=as_text).reset_index(drop=True)
    table_columns = [] if table is None else list(table.columns)
    columns = list(dict.fromkeys([*table_columns, *cells.columns]))
    type_columns, donor_columns, sample_columns = (
        [column for column in columns if pattern.fullmatch(normalize_header(column))]
        for pattern in (_TYPE_LABEL, _DONOR_LABEL, _SAMPLE_LABEL)
    )
    cell_type = next(iter(type_columns), None)
    tissue = options.tissue_column or cell_type or find_tissue_column(table_columns)
    subset = _parse_subset(options.subset)
    required = [tissue, options.donor_column, *options.within, *options.covariates, *subset]
    missing = [column for column in required if column and column not in columns]
    if missing:
        advice = f"The labels are {format_examples(columns, 30)}." if columns else "Use --samples."
        raise InputError(f"its cells have no label {format_examples(missing)}. {advice}")
    candidates: Row = []
    if not options.across_samples:
        candidates = _list_categorical(cells.drop(columns=table_columns, errors="ignore"))
        candidates += [] if table is None else _list_categorical(table)
    relevant = [*required, cell_type, *donor_columns, *sample_columns, *candidates]
    selected = list(dict.fromkeys(filter(None, relevant)))
    source_labels = {c: _to_strings(cells[c]) for c in selected if c not in table_columns}
    labels = pd.DataFrame(source_labels, cells.index)
    if table is not None:
        selected = [column for column in selected if column in table_columns]
        labels = _match_table(barcodes, table, selected, options.sample_column, notes).join(labels)
    for column, values in subset.items():
        levels = set(labels[column])
        if not levels.issuperset(values):
            raise InputError(
                f"no cell has {format_examples(sorted(set(values) - levels))} as its {column}; the "
                f"values are {format_examples(sorted(levels), 60)}."
            )
        labels = labels[labels[column].isin(values)]

    def has_few_levels(column: str) -> bool:
        """Return whether ``column`` averages at least ``MIN_STRATUM_SIZE`` cells per value.

        This rejects a column named ``sample`` that contains barcodes.
        """
        return bool(MIN_STRATUM_SIZE * labels[column].nunique() <= len(labels))

    donor = options.donor_column or next(filter(has_few_levels, donor_columns), None)
    within = options.within or list(filter(has_few_levels, type_columns[:1] + sample_columns))
    within = [column for column in dict.fromkeys([donor, *within]) if column and column != tissue]
    resolved = options.model_copy(update={"tissue_column": tissue, "donor_column": donor})
    groups = group_samples(barcodes, name, None, labels, resolved, notes)
    if not (tissue or donor or options.covariates):
        groups = {name: SampleGroup(labels.index.to_numpy(), {}, [])}
    if options.across_samples:
        return Labels(groups, labels[[]], labels[[]], pd.Series("", labels.index), [])
    libraries = pd.Series(barcodes).str.replace(_BARCODE, "", regex=True)
    labels = labels.assign(**{_LIBRARY_LABEL: libraries.loc[labels.index]})
    if not options.within and set(within) <= {cell_type}:
        within += filter(has_few_levels, [_LIBRARY_LABEL])
    candidates += _list_categorical(labels[[_LIBRARY_LABEL]])
    candidates = [c for c in candidates if c not in (tissue, *within, *options.covariates)]
    cell_types = labels[cell_type] if cell_type else pd.Series("", labels.index)
    test_cells = _draw_test_cells(groups, barcodes) if candidates else []
    return Labels(groups, labels[within], labels[candidates], cell_types, test_cells)


def encode_strata(within: pd.DataFrame) -> np.ndarray:
    """Return an integer for each row of ``within``, equal for rows that agree in all columns."""
    if within.columns.empty:
        return np.zeros(len(within), int)
    return np.asarray(within.groupby(list(within.columns)).ngroup())


def _list_categorical(table: pd.DataFrame) -> Row:
    """Return the names of the columns of ``table`` with few enough values to identify samples.

    Any dtype qualifies. Constant columns, and those with an empty or repeated name, are omitted.
    """
    max_levels = min(len(table) // MIN_STRATUM_SIZE, MAX_TYPE_SAMPLES)
    names = []
    for name, column in table.loc[:, ~table.columns.duplicated(keep=False)].items():
        with suppress(TypeError):  # A column of lists is not hashable, and is not a label.
            if name and 1 < column.nunique(dropna=False) <= max_levels:
                names.append(str(name))
    return names


def _draw_test_cells(groups: dict[str, SampleGroup], barcodes: Row) -> list[np.ndarray]:
    """Return a sorted random sample of cell indices from each of the largest ``groups``.

    Cells are first sorted by their ``barcodes``, so the sample does not depend on their order.
    """
    largest = sorted(groups, key=lambda name: (-len(groups[name].columns), name))[:MAX_TEST_TYPES]
    orders = (sorted(groups[name].columns.tolist(), key=barcodes.__getitem__) for name in largest)
    return [np.sort(np.random.default_rng(0).permutation(o)[:MAX_TEST_CELLS]) for o in orders]


def _to_strings(column: pd.Series) -> np.ndarray:
    """Return ``column`` as an object array of strings, with "" for missing values."""
    codes, levels = pd.factorize(column)
    return np.asarray(np.array([*map(as_text, levels), ""], object)[codes])


def _parse_subset(conditions: Iterable[str]) -> dict[str, Row]:
    """Return the accepted values of each column, from ``conditions`` of the form COLUMN=VALUE."""
    accepted: dict[str, Row] = {}
    for text in conditions:
        column, separator, value = text.partition("=")
        if not separator or not column.strip():
            raise InputError(f"--subset takes COLUMN=VALUE, such as condition=ctrl; got {text!r}.")
        accepted.setdefault(column.strip(), []).append(value.strip())
    return accepted


def _match_table(
    barcodes: Row, table: pd.DataFrame, columns: Row, id_column: str | None, notes: list[Diagnostic]
) -> pd.DataFrame:
    """Return ``columns`` of ``table`` for the cells that it lists, indexed by row in the matrix.

    ``barcodes`` are matched against ``id_column``, which is detected if it is None.
    """
    if not columns:
        raise InputError(
            "--samples needs --tissue-column, --donor-column or --within. The table's columns are "
            f"{format_examples(table.columns, 30)}."
        )
    index = pd.Index(barcodes)
    if index.has_duplicates:
        raise InputError(
            f"several cells are named {format_examples(index[index.duplicated()].unique())}, so a "
            "table cannot label them. Prefix each barcode with the name of its sample."
        )
    return join_table(barcodes, table, columns, id_column, notes)
