"""Detect sample labels by their content, whatever their names, and without using any bait."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distfish.io.single_cell.labels import Labels, encode_strata
from distfish.io.single_cell.shifts import Shifts, ShiftTester

log = logging.getLogger(__name__)

MIN_Z = 3
MIN_BACKGROUND_RATIO, BROAD_BACKGROUND_RATIO = 0.06, 0.25
MAX_MARKER_RATIO = 6.5
MAX_TYPE_ASSOCIATION = 0.5
"""Goodman and Kruskal's tau from which a label counts as nested in the cell types."""
MIN_SHIFTED_GENES = 10
"""A label that is not used is reported if it shifts this many genes in some type."""


class DetectedLabels(NamedTuple):
    """The names of the candidate labels that shift expression."""

    used: list[str]
    """The labels that are treated as sample labels."""
    unused: list[str]
    """The labels that shift many genes, and are not used."""


def detect_sample_labels(
    labels: Labels, counts: Sequence[Any], is_counts: bool, report_only: bool
) -> DetectedLabels:
    """Find the annotation columns of cells that identify their biological sample or batch.

    Test each column of ``labels.candidates`` for an effect on mean expression, and add the best one
    at a time, so that clusters which merely follow the donors are tested within the donors.
    ``counts`` has a CSR array of cells × genes for each of ``labels.test_cells``, and ``is_counts``
    is False if they contain logarithms. With ``report_only``, columns with an effect are only
    listed as ``unused``.
    """
    used: list[str] = []
    while True:
        within = labels.within.join(labels.candidates[used])
        shifts = _measure_candidates(labels, counts, is_counts, within)
        scores = {
            name: np.median([shift.background_ratio for shift in shifts[name]])
            for name in shifts
            if not report_only and _is_sample_label(labels, name, within, shifts[name])
        }
        if not scores:
            return DetectedLabels(used, _list_shifting_labels(shifts))
        used.append(max(sorted(scores), key=scores.__getitem__))


def _measure_candidates(
    labels: Labels, counts: Sequence[Any], is_counts: bool, within: pd.DataFrame
) -> dict[str, list[Shifts]]:
    """Return, by annotation column, its effect on expression in each cell type that can be tested.

    Test the columns of ``labels.candidates`` that are not in ``within``, comparing only cells that
    agree in all columns of ``within``. ``counts`` has a CSR array of cells × genes for each of
    ``labels.test_cells``, and ``is_counts`` is False if they contain logarithms.
    """
    shifts: dict[str, list[Shifts]] = {}
    names = labels.candidates.columns.difference(within.columns)
    if names.empty:
        return shifts
    for cell_indices, values in zip(labels.test_cells, counts, strict=True):
        has_counts = np.diff(values.indptr) > 0
        if not has_counts.any():
            continue
        rows = cell_indices[has_counts]
        tester = ShiftTester(values[has_counts], encode_strata(within.loc[rows]), is_counts)
        for name in names:
            shift = tester.measure_shifts(pd.factorize(labels.candidates.loc[rows, name])[0])
            if shift is not None:
                shifts.setdefault(name, []).append(shift)
    return shifts


def _is_sample_label(
    labels: Labels, name: str, within: pd.DataFrame, shifts: Sequence[Shifts]
) -> bool:
    """Return whether the annotation column ``name`` identifies samples, rather than cell states.

    ``shifts`` has its effect on mean expression in each tested cell type, and ``within`` has the
    columns already known to identify samples. A sample or batch also affects genes that covary with
    no others, whereas cell states and subtypes have a few marker genes. So do treatments, which
    therefore need other evidence: contiguous rows, or their presence in several cell types.
    """
    table = pd.DataFrame(shifts)
    medians = table.median()
    combined_z = table.sum() / np.sqrt(len(table))
    log.debug("Shifts by the label %s:\n%s", name, table)
    column = labels.candidates[name]
    types = labels.cell_types
    has_types = types.nunique() > 1
    is_nested = has_types and _compute_association(column, types) >= MAX_TYPE_ASSOCIATION
    is_contiguous = not is_nested and _is_contiguous(column, within.assign(**{" type": types}))
    has_background_shift = combined_z["background_z"] >= MIN_Z
    is_multiplicative = has_background_shift and combined_z["scaling_z"] >= MIN_Z
    if medians["marker_ratio"] <= MAX_MARKER_RATIO:
        return bool(is_contiguous or is_multiplicative)
    if medians["background_ratio"] < MIN_BACKGROUND_RATIO:
        return False
    if is_contiguous:
        return bool(has_background_shift)
    is_crossed = has_types and not is_nested and _is_crossed_with_types(column, types)
    is_broad = has_background_shift and medians["background_ratio"] >= BROAD_BACKGROUND_RATIO
    return bool(is_crossed and (is_multiplicative or is_broad))


def _is_crossed_with_types(column: pd.Series, types: pd.Series) -> bool:
    """Return whether the cell annotation ``column`` varies within at least 75% of cell ``types``.

    It varies within a type if its most common value covers under 95% of that type's cells.
    """
    largest_fractions = pd.crosstab(types, column, normalize="index").max(axis=1)
    return bool((largest_fractions < 0.95).mean() >= 0.75)


def _compute_association(column: pd.Series, types: pd.Series) -> float:
    """Return Goodman and Kruskal's tau, from 0 to 1, for predicting ``types`` from ``column``."""
    fractions = pd.crosstab(column, types, normalize=True).to_numpy()
    baseline = np.sum(fractions.sum(axis=0) ** 2)
    conditional = np.sum(fractions**2 / fractions.sum(axis=1, keepdims=True))
    return float((conditional - baseline) / (1 - baseline))


def _is_contiguous(column: pd.Series, within: pd.DataFrame) -> bool:
    """Return whether equal values of ``column`` are adjacent, as in concatenated samples.

    This is checked separately in each group of rows that agree in all columns of ``within``.
    """
    strata = encode_strata(within)
    groups = strata * len(column) + pd.factorize(column)[0]
    groups = groups[np.argsort(strata, kind="stable")]
    return bool(1 + np.count_nonzero(np.diff(groups)) == len(np.unique(groups)))


def _list_shifting_labels(shifts: Mapping[str, Sequence[Shifts]]) -> list[str]:
    """Return the sorted names of the annotation columns that affect many genes in some cell type.

    ``shifts`` has each column's test results, one per cell type. The threshold is
    ``MIN_SHIFTED_GENES`` genes with a significant difference in mean expression.
    """
    counts = {name: max(shift.shifted_gene_count for shift in shifts[name]) for name in shifts}
    return sorted(name for name, count in counts.items() if count >= MIN_SHIFTED_GENES)
