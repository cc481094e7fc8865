"""Recognise counts, linear values and logarithms, and convert them to one log scale."""

from typing import NamedTuple

import numpy as np

from distfish.core.errors import InputError
from distfish.options.preparation import PreparationOptions
from distfish.preparation.ranks import compute_row_medians

MAX_LOG_VALUE = 40.0
"""Every log2 expression value is far below this, and every linear matrix exceeds it."""
MAX_Z_SCORE = 500.0
"""The largest absolute value that is accepted as a z-score."""
OUTLIER_FRACTION = 0.001
"""Up to this fraction of the values may be outliers, which do not decide the units."""
UNCLEAR = "unclear"
_MAX_ROWS, _MAX_VALUES = 4000, 1_000_000


class UnitsInference(NamedTuple):
    units: str
    """The units of most of the values."""
    conflict: str = ""
    """A description of the evidence against `units`; empty if there is none."""
    advice: str = ""


def make_row_slice(row_count: int, column_count: int) -> slice:
    """Return a slice of evenly spaced rows that are enough to estimate a matrix's distribution."""
    target_count = max(200, min(_MAX_ROWS, _MAX_VALUES // max(column_count, 1)))
    return slice(None, None, max(1, row_count // target_count))


def sample_rows(values: np.ndarray) -> np.ndarray:
    """Return a view of evenly spaced rows of `values`, enough to estimate its distribution."""
    return values[make_row_slice(*values.shape)]


def classify_units(values: np.ndarray) -> str:
    """Return "counts", "linear", "proportions", "log" or "unclear" for genes × samples `values`."""
    inference = infer_units(values)
    return UNCLEAR if inference.conflict else inference.units


def is_logarithmic(values: np.ndarray) -> bool:
    """Return whether all `values` except outliers are small enough to be logarithms."""
    return bool(np.count_nonzero(np.abs(values) > MAX_LOG_VALUE) <= OUTLIER_FRACTION * values.size)


def infer_units(values: np.ndarray) -> UnitsInference:
    """Infer the units of genes × samples `values` from their distribution and sample totals.

    The units are "counts", "linear", "proportions" or "log". No single value decides them, but one
    that contradicts them is described in the result's `conflict`, with `advice` for the user.
    """
    rows = sample_rows(values)
    positive = rows[rows > 0]
    minimum, maximum = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    is_signed = np.count_nonzero(rows < 0) > 10 * OUTLIER_FRACTION * rows.size
    if not len(positive):
        return UnitsInference("log")
    units = ""
    if not is_logarithmic(rows):
        units = "counts" if _is_count_matrix(values, rows, positive) else "linear"
    elif not is_signed:
        units = _infer_small_linear_units(values, rows, positive)
    if not units:
        limit = MAX_Z_SCORE if is_signed else MAX_LOG_VALUE
        if max(maximum, -minimum) <= limit:
            return UnitsInference("log")
        return UnitsInference(
            "log",
            f"The values look like logarithms, but {np.count_nonzero(np.abs(values) > limit):,} "
            f"are far out of range, such as {maximum if maximum > limit else minimum:g}.",
            "Correct those values, or pass --units=log or --units=linear.",
        )
    if minimum < 0:
        advice = f"Correct those values, or pass --units={units} to treat them as zero."
        if _is_centred(rows):
            advice += " If the values are centred, pass --units=log."
        return UnitsInference(
            units,
            f"The values reach {maximum:g} and look like {units.replace('linear', 'linear ones')}"
            f", but {np.count_nonzero(values < 0):,} are negative, down to {minimum:g}.",
            advice,
        )
    if units == "linear" and maximum < MAX_LOG_VALUE:
        conflict = f"The values are small (up to {maximum:g}), but have the tail of linear ones."
        advice = "Pass --units=proportions, --units=log, or --units=linear with --min-expression."
        return UnitsInference(units, conflict, advice)
    return UnitsInference(units)


def _is_centred(rows: np.ndarray) -> bool:
    """Return whether over a quarter of the nonzero values in `rows` are negative."""
    return bool(4 * np.count_nonzero(rows < 0) > np.count_nonzero(rows))


def _sum_positive(values: np.ndarray) -> np.ndarray:
    """Return the float64 sum of the positive values in each column of `values`."""
    return values.sum(axis=0, dtype=np.float64, where=values > 0)


def _infer_small_linear_units(values: np.ndarray, rows: np.ndarray, positive: np.ndarray) -> str:
    """Return "counts", "proportions" or "linear" for small `values`, or "" if they are logarithms.

    `values` is genes × samples, and small enough to be logarithms. `rows` is a subsample of its
    rows, and `positive` has the positive entries of `rows`.
    """
    if (positive % 1 == 0).mean() > 0.99 and len(positive) < 0.9 * np.isfinite(rows).sum():
        return "counts"
    totals = _sum_positive(values)
    if any(np.allclose(totals, total, rtol=0.01) for total in (1, 100)):
        return "proportions"
    upper_decile, tail = np.quantile(positive, [0.9, 0.998])
    if tail < 5 * upper_decile:
        return ""
    return "proportions" if np.median(totals) < 1.01 else "linear"


def _is_count_matrix(values: np.ndarray, rows: np.ndarray, positive: np.ndarray) -> bool:
    """Return whether genes × samples `values` look like read counts, not normalised values.

    Largely integer values must have about Poisson variance or more, and other values must scale
    with the sample totals. `rows` is a subsample of the rows of `values`, and `positive` has the
    positive entries of `rows`.
    """
    totals = _sum_positive(values)
    if np.allclose(totals, 1e6, rtol=0.05) or np.quantile(positive, OUTLIER_FRACTION) > 1e4:
        return False  # Parts per million, rounded or not; or intensities.
    rows = rows[np.isfinite(rows).all(axis=1)]
    # Estimated counts (RSEM) are not all integers, but unlike TPM or FPKM, many of them are.
    if (positive % 1 == 0).mean() > 0.25:
        low_rows = rows[(rows.mean(axis=1) > 0.7) & (rows.mean(axis=1) < 4)]
        is_underdispersed = low_rows.var(axis=1) < 0.7 * low_rows.mean(axis=1)
        return bool(len(low_rows) < 5 or rows.shape[1] < 8 or is_underdispersed.mean() < 0.5)
    logs = np.log(rows[(rows > 0).all(axis=1)])
    if len(logs) < 20 or not totals.all():
        return False
    depths = compute_row_medians((logs - logs.mean(axis=1, keepdims=True)).T)
    spreads = [np.subtract(*np.quantile(x, [0.84, 0.16])) / 2 for x in (depths, np.log(totals))]
    # FPKM never sum to millions, so at such totals a small variation in depth is enough.
    is_deep = np.median(totals) > 3e6 and (rows == 0).any()
    has_spread = min(spreads) > (0.1 if is_deep else 0.25)
    return bool(has_spread and np.corrcoef(depths, np.log(totals))[0, 1] > 0.8)


def has_missing_as_zero(values: np.ndarray) -> bool:
    """Return whether zeros are far below all other `values`, and so mean missing (proteomics)."""
    rows = sample_rows(values)
    is_measured = (rows > 0).any(axis=1)
    if not (rows == 0)[is_measured].any() or (rows < 0).any() or is_measured.sum() < 20:
        return False
    threshold = 10 if is_logarithmic(rows) else 200
    return bool(np.quantile(rows[rows > 0], OUTLIER_FRACTION) > threshold)


def resolve_units(values: np.ndarray, requested: str, recognised: str = "") -> str:
    """Return the units to use for `values`: `requested`, or the inferred ones for "auto".

    `recognised` are the units inferred before duplicate samples were averaged, or "" if none were;
    "auto" prefers them. Raises `InputError` if the units are ambiguous, or if `values` contradict
    `requested`.
    """
    if requested == "auto" and recognised not in ("", UNCLEAR):
        return recognised
    units, conflict, advice = infer_units(values)
    if requested == "auto" and (conflict or recognised):
        message = conflict or "Some values are inconsistent with the units of the others."
        raise InputError(message, advice or "Pass --units.")
    rows = sample_rows(values)
    has_large_values = (rows > 2 * MAX_LOG_VALUE).mean() > 10 * OUTLIER_FRACTION
    if requested == "log" and has_large_values and not _is_centred(rows):
        message = f"Values of up to {np.nanmax(values):,.0f} are not logarithms."
        raise InputError(message, f"Omit --units=log, or pass --units={units}.")
    if requested not in ("auto", "log") and units == "log" and (rows < 0).mean() > OUTLIER_FRACTION:
        raise InputError(f"Negative values cannot be {requested}; try --units=log.")
    return units if requested == "auto" else requested


def transform_to_log(
    values: np.ndarray, units: str, options: PreparationOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the expressed genes, and their log2 values, shape (expressed, samples).

    `values` has shape (gene_count, sample_count). Counts and proportions are first scaled to parts
    per million; logarithms are returned as they are.
    """
    if units == "log":
        # Logs have no known zero. A gene at its minimum in most samples was not detected.
        is_expressed = compute_row_medians(values) > np.fmin.reduce(values, axis=1)
        return is_expressed, values[is_expressed]
    if np.nanmin(values) < 0:
        values = np.maximum(values, 0)
    if units == "proportions":
        values = values * np.float32(1e4 if np.median(_sum_positive(values)) > 2 else 1e6)
    if units == "counts":
        values = values * (1e6 / estimate_library_sizes(values)).astype(np.float32)
    medians = compute_row_medians(values)
    is_expressed = (medians >= options.min_expression) & (medians > 0)
    return is_expressed, np.log2(values[is_expressed] + np.float32(options.pseudocount))


def estimate_library_sizes(counts: np.ndarray) -> np.ndarray:
    """Return each sample's effective library size, from genes × samples `counts`.

    It is the median of ratios (Anders and Huber 2010), on the scale of the totals. Totals alone
    depend on a few very abundant genes, whose variation would then appear in every other gene.
    """
    totals = np.asarray(np.nansum(counts, axis=0, dtype=np.float64))
    if not totals.all():
        raise InputError(f"{np.sum(totals == 0)} samples have no reads at all; remove them.")
    logs = np.log(counts[(counts > 0).all(axis=1)])
    if len(logs) < 100:  # Too few genes for a stable median.
        return totals
    logs -= logs.mean(axis=1, keepdims=True)
    return np.asarray(np.exp(compute_row_medians(logs.T) + np.log(totals).mean()))
