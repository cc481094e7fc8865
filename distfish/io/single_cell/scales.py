"""Detect whether values come from single cells, and convert normalised values back to counts.

Most genes that are detected in a cell have one molecule. A cell's smallest non-zero value is
therefore a count of 1, whatever its scale factor, and a large fraction of its values equal it.

Every parameter ``rows`` is a CSR array of cells × genes without explicit zeros.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from distfish.core.errors import InputError

# The names of the scales are shown to users, and stored as parameters of diagnostics.
COUNTS = "counts"
LOGS = "logarithms that do not lead back to counts"
FRACTIONS = "counts that are not whole"
_INVERSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log-normalised counts": np.expm1,
    "log2-normalised counts": lambda values: np.expm1(values * np.float32(np.log(2))),
    "normalised counts": lambda values: values,
}
EXACT = (COUNTS, *_INVERSES)
"""The scales from which integer counts can be recovered."""
HEAD_CELLS = 500
"""The number of leading cells on which detection is based."""
MIN_CELLS, MIN_GENES = 50, 100
MIN_ZERO_FRACTION, CONCLUSIVE_ZERO_FRACTION = 0.5, 0.85
MIN_SINGLETON_FRACTION = 0.25
MAX_MEDIAN_DEPTH = 100_000
_MAX_LOG_VALUE = 20


def detect_scale(rows: Any) -> str:
    """Return the kind of values in the CSR array ``rows``, such as "log-normalised counts".

    ``rows`` is cells × genes. Return "" if a stored value is not positive or not finite.
    """
    values = rows.data
    if not (np.isfinite(values) & (values > 0)).all():
        return ""
    if (values % 1 == 0).all():
        return COUNTS
    may_be_logs = values.max() < _MAX_LOG_VALUE
    for name, invert in _INVERSES.items():
        if may_be_logs or name == "normalised counts":
            counts = _divide_by_row_minimum(invert(values), rows.indptr)
            # Test only small counts, as rounded logarithms do not determine large ones.
            small = counts[(counts > 1.01) & (counts < 10)]
            if len(small) and np.mean(np.abs(small - np.rint(small)) < 0.05) > 0.95:
                return name
    return LOGS if may_be_logs else FRACTIONS


def has_single_cell_sparsity(rows: Any) -> bool:
    """Return whether the CSR array ``rows`` (cells × genes) is as sparse as single cells are.

    That is 85% zeros, or 50% if a quarter of the other values equal their row's smallest (one
    molecule). ``rows`` need not have all genes.
    """
    if not rows.nnz or not detect_scale(rows):
        return False
    zero_fraction = 1 - rows.nnz / np.prod(rows.shape)
    singleton_fraction = np.mean(_divide_by_row_minimum(rows.data, rows.indptr) == 1)
    is_sparse = zero_fraction >= MIN_ZERO_FRACTION and singleton_fraction >= MIN_SINGLETON_FRACTION
    return bool(is_sparse or zero_fraction >= CONCLUSIVE_ZERO_FRACTION)


def is_single_cell(rows: Any) -> bool:
    """Return whether the rows of the CSR array ``rows`` are cells rather than bulk samples.

    This is judged by shape, sparsity and median total count, so ``rows`` must have all genes.
    """
    if rows.shape[0] < MIN_CELLS or rows.shape[1] < MIN_GENES or not has_single_cell_sparsity(rows):
        return False
    depths = restore_counts(rows.copy(), detect_scale(rows)).sum(axis=1)
    return bool(np.median(depths) <= MAX_MEDIAN_DEPTH)


def restore_counts(rows: Any, scale: str) -> Any:
    """Convert the CSR array ``rows`` (cells × genes) back to counts in place, and return it.

    ``scale`` names the kind of values, such as "log-normalised counts"; kinds that cannot be
    inverted are left unchanged. Raise ``InputError`` for negative or missing values.
    """
    if not scale or not (np.isfinite(rows.data) & (rows.data > 0)).all():
        raise InputError(
            "it has negative or missing values, as scaled data do, and single cells need counts "
            "or log-normalised counts. Select those with --layer, or use --cells=no."
        )
    if scale in _INVERSES:
        rows.data = np.rint(_divide_by_row_minimum(_INVERSES[scale](rows.data), rows.indptr))
    return rows


def _divide_by_row_minimum(values: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """Return the CSR ``values``, each divided by the smallest in its row, as molecule counts."""
    sizes = np.diff(indptr)
    minima = np.minimum.reduceat(values, indptr[:-1][sizes > 0])
    return np.asarray(values / minima.repeat(sizes[sizes > 0]))
