"""Classify numeric columns as samples or not, and rows as genes or not, by their values.

Only values make a column suspect. Its name can only remove the suspicion, by following the naming
scheme of the samples. A name that follows no scheme is *irregular*.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from distfish.core.genes import split_gene_name
from distfish.io.tabular import MISSING
from distfish.preparation.ranks import compute_row_medians, rank_rows
from distfish.preparation.units import MAX_LOG_VALUE, is_logarithmic, sample_rows

_MIN_GENES, _MIN_SAMPLES = 30, 10
"""The smallest numbers of genes and samples that count as evidence."""
_MIN_PROFILE_CORRELATION = 0.6
"""From this median rank correlation with the median profile on, genes have distinct levels.
Real cohorts have 0.8 to 0.99, and ratios or centred values under 0.5."""
_OUTLIER_RATIO, _SUSPECT_RATIO = 0.3, 0.75
"""Thresholds for a column's correlation, as a fraction of the median correlation."""
_SCALE_RATIO = 20
"""A column whose range differs from the median range by this factor is on another scale."""
_MAX_RESIDUAL = 1e-3
"""The fraction of a gene's variance that rounding leaves unexplained in a derived column."""
EDGE_ROWS = 30
"""Annotation rows are within this many rows of the top or the bottom."""
_RANKED_GENES = 700
"""This many genes give a correlation to within 0.04."""
_WORD_STYLES = {
    "spaced": re.compile(r".*[A-Za-z].* .+"),
    "lower": re.compile(r"[a-z]{3,}([_.-][A-Za-z]+)*"),
    "capitalised": re.compile(r"[A-Z][a-z]{2,}([_.-][A-Za-z][a-z]*)*"),
}


class Findings(NamedTuple):
    """The indices along one axis that are to be excluded, or are ambiguous."""

    excluded: list[int]
    ambiguous: list[int]
    cause: str = ""
    """Why `ambiguous` is ambiguous, as the predicate of an error message."""


def classify_columns(values: np.ndarray, names: Sequence[str]) -> Findings:
    """Find the numeric columns of `values` that are not samples, such as means or p-values.

    `values` has shape (gene_count, len(names)), and `names` are the column names. Return the
    indices that are clearly not samples (`excluded`), those that may not be (`ambiguous`), and the
    reason for the latter. Both lists are empty for a small matrix, or if all names share a pattern.
    """
    keys = [_get_name_keys(name) for name in names]
    if len(values) < _MIN_GENES or len(names) < 3 or set.intersection(*keys):
        return Findings([], [])
    values = sample_rows(values).astype(float)
    is_excluded = _find_probabilities(values)
    is_suspect = np.zeros(len(names), bool)
    rest = np.flatnonzero(~is_excluded)
    step = max(1, len(values) // _RANKED_GENES)
    is_excluded[rest], is_suspect[rest] = _find_outlier_columns(values[::step, rest])
    counts = Counter(key for name_keys in keys for key in name_keys)
    has_irregular_name = np.array([max(counts[key] for key in name_keys) < 3 for name_keys in keys])

    def drop_trusted(mask: np.ndarray) -> np.ndarray:
        """Return a copy of the column `mask`, with False for columns named like a trusted one.

        A column is trusted if its values have not marked it as excluded or suspect. Two names are
        alike if they share a pattern, as S1 and S20 do.
        """
        trusted = set().union(*(keys[n] for n in np.flatnonzero(~(is_excluded | is_suspect))))
        return np.asarray(mask & [trusted.isdisjoint(name_keys) for name_keys in keys])

    if 3 * drop_trusted(is_excluded | is_suspect)[rest].sum() > len(rest):
        outliers = [n for n in rest.tolist() if is_excluded[n] or is_suspect[n]]
        return Findings([], outliers, "hold another kind of numbers than the rest")
    measures = _find_second_measure(values[:, rest], [names[n] for n in rest.tolist()])
    if measures:
        return Findings([], rest[measures].tolist(), "are a second measure of the same samples")
    rest = np.flatnonzero(~is_excluded)
    is_excluded[rest] = _find_derived(values[:, rest], has_irregular_name[rest], is_suspect[rest])
    is_excluded, is_suspect = drop_trusted(is_excluded), drop_trusted(is_suspect)
    rest = np.flatnonzero(~is_excluded)
    if has_irregular_name[rest].mean() < 0.3:  # The samples follow a naming scheme.
        is_suspect[rest] |= _find_extreme_columns(values[:, rest], has_irregular_name[rest])
        for run in np.split(
            np.arange(len(names)), np.flatnonzero(~(has_irregular_name | is_excluded))
        ):
            is_suspect[run] |= has_irregular_name[run] & is_excluded[run].any()
    ambiguous = np.flatnonzero(is_suspect & ~is_excluded).tolist()
    return Findings(np.flatnonzero(is_excluded).tolist(), ambiguous, "are unlike the other columns")


def _get_name_keys(name: str) -> set[Hashable]:
    """Return two keys for the column `name`; names with a key in common follow one naming scheme.

    One is `name` with each run of digits replaced by 0, so S1 matches S20. The other is its length,
    first four characters and punctuation, which TCGA's ids share.
    """
    return {re.sub(r"\d+", "0", name), (len(name), name[:4], re.sub(r"[^\W_]", "", name))}


def _compute_low_median(values: np.ndarray) -> float:
    """Return the low median of `values`, which never falls between two equally large groups."""
    return float(np.sort(values)[(len(values) - 1) // 2])


def _find_probabilities(values: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `values` that lie within [0, 1], and so may be p-values.

    The mask is all False unless at least a quarter of the columns have a value beyond ±2. The
    threshold is low because p-values can be half of a table.
    """
    is_bounded = ~((values < 0) | (values > 1)).any(axis=0)
    large_count = (np.abs(values) > 2).any(axis=0).sum()
    return np.asarray(is_bounded & (4 * large_count >= values.shape[1]))


def _find_outlier_columns(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks of the columns of `values`: clear outliers, and possible outliers.

    `values` has shape (gene_count, column_count). A clear outlier has a very low rank correlation
    with the median column. A possible one has a lowish correlation, or an unusual scale or fraction
    of integers. If even typical columns correlate weakly, scale, integers and signs decide the
    first mask, and the second is all False.
    """
    is_present = ~np.isnan(values)
    ranks = np.nan_to_num(rank_rows(values.T).T / np.maximum(is_present.sum(axis=0), 1) - 0.5)
    ranks = ranks - ranks.mean(axis=0)
    profile = compute_row_medians(ranks)
    profile -= profile.mean()
    similarity = profile @ ranks / (np.linalg.norm(profile) * np.linalg.norm(ranks, axis=0) + 1e-12)
    nonzero = np.sort(np.where(values != 0, values, np.nan), axis=0)
    count = np.maximum(np.count_nonzero(is_present & (values != 0), axis=0), 1)
    indices = np.rint(np.outer([0.1, 0.5, 0.9], count - 1)).astype(int)
    low, middle, high = np.nan_to_num(np.take_along_axis(nonzero, indices, axis=0))
    integral = (nonzero == np.rint(nonzero)).sum(axis=0) / count
    negative = (values < 0).sum(axis=0) / count
    width = high - low
    limit = _SCALE_RATIO * _compute_low_median(width)
    differs = (width > limit) | (_SCALE_RATIO * width < _compute_low_median(width))
    differs |= np.abs(middle - _compute_low_median(middle)) > limit
    differs |= (integral == 1) & (_compute_low_median(integral) < 0.2)
    differs |= (integral < 0.5) & (_compute_low_median(integral) == 1)
    typical = _compute_low_median(similarity)
    if typical < _MIN_PROFILE_CORRELATION:
        differs |= (negative == 0) & (_compute_low_median(negative) > 0.25)
        return differs, np.zeros(len(differs), bool)
    # Linear values have a long tail, and logarithms have none.
    if _compute_low_median(high) > 4 * _compute_low_median(middle) > 0:
        differs |= np.abs(high) ** 3 * _compute_low_median(middle) < np.abs(
            middle
        ) ** 3 * _compute_low_median(high)
    differs |= (1 - similarity > 3 * (1 - typical)) & (similarity < _SUSPECT_RATIO * typical)
    return similarity < _OUTLIER_RATIO * typical, differs


def _find_derived(
    values: np.ndarray, has_irregular_name: np.ndarray, is_suspect: np.ndarray
) -> np.ndarray:
    """Return a mask of the columns computed from others: means, sums, differences, extremes or SDs.

    `values` has shape (gene_count, column_count). `has_irregular_name` marks the columns whose
    names follow no shared pattern (as S1, S2, S3 do), and `is_suspect` those with unusual values.
    Columns in neither mask are the samples whose summary statistics are compared with the other
    columns.
    """
    is_derived = np.zeros(len(has_irregular_name), bool)
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _MIN_GENES:
        return is_derived
    spread = compute_row_medians(np.abs(values - compute_row_medians(values)[:, None]))
    if np.count_nonzero(spread) < _MIN_GENES:
        return is_derived
    # Rounding matters least in the genes that vary most.
    values = values[(spread > 0) & (spread >= np.quantile(spread, 0.3))]
    is_sample = ~has_irregular_name & ~is_suspect
    if is_sample.sum() >= max(3, len(is_sample) / 2):
        samples = values[:, is_sample]
        sd = samples.std(axis=1, ddof=1)
        summaries = [reduce(samples, axis=1) for reduce in (np.min, np.max, np.median, np.sum)]
        for summary in (*summaries, sd, sd**2, sd / np.sqrt(is_sample.sum())):
            tolerance = 0.05 * np.minimum(sd, abs(summary))
            is_close = np.abs(values - summary[:, None]) <= tolerance[:, None]
            is_derived |= ~is_sample & (is_close.mean(axis=0) > 0.8)
    is_linear = values.min() >= 0 and values.max() > MAX_LOG_VALUE
    for scaled in (values, np.log1p(values)) if is_linear else (values,):
        rest = np.flatnonzero(~is_derived)
        is_derived[rest[_find_combinations(scaled[:, rest], has_irregular_name[rest])]] = True
    return is_derived


def _find_extreme_columns(values: np.ndarray, has_irregular_name: np.ndarray) -> np.ndarray:
    """Return a mask of the irregularly named columns that are too near or far to be samples.

    `values` has shape (gene_count, column_count). `has_irregular_name` marks the columns whose
    names follow no shared pattern; the others are samples. Distance is measured from each gene's
    median over the samples: a column of group medians is much nearer than any sample, and one of
    SDs much farther.
    """
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _MIN_GENES or np.count_nonzero(~has_irregular_name) < _MIN_SAMPLES:
        return np.zeros(len(has_irregular_name), bool)
    logs = values if is_logarithmic(values) else np.log2(np.abs(values) + 1)
    deviations = logs - compute_row_medians(logs[:, ~has_irregular_name])[:, None]
    variance = deviations.var(axis=0)
    level = np.abs(np.median(deviations, axis=0))
    is_far = (
        level > 2 * level[~has_irregular_name].max() + np.sqrt(_compute_low_median(variance)) / 2
    )
    return np.asarray(
        has_irregular_name & (is_far | (variance < 0.5 * variance[~has_irregular_name].min()))
    )


def _find_combinations(values: np.ndarray, has_irregular_name: np.ndarray) -> list[int]:
    """Return the indices of the columns of `values` that are linear combinations of other columns.

    Among dependent columns, prefer to report those in the mask `has_irregular_name`, whose names
    follow no shared pattern. Duplicate columns are not reported, as they are merged later. Return
    [] if there are too few rows (genes) to decide.
    """
    if 3 * values.shape[1] > 2 * len(values):
        return []
    spread = 1.5 * compute_row_medians(np.abs(values - compute_row_medians(values)[:, None]))
    values = values[spread > 0] / spread[spread > 0, None]
    values /= np.maximum(1, np.ptp(values, axis=1, keepdims=True) / 100)
    degrees_of_freedom = len(values) - values.shape[1]
    if degrees_of_freedom < _MIN_GENES / 2:
        return []
    products = values.T @ values / degrees_of_freedom
    squares = np.diag(products)
    pair_residuals = squares[:, None] - products**2 / np.maximum(squares, 1e-12)
    rest = np.flatnonzero(~np.tril(pair_residuals < 20 * _MAX_RESIDUAL, -1).any(axis=1)).tolist()
    indices = []
    while len(rest) > 2:
        ridge = 1e-3 * _MAX_RESIDUAL * np.eye(len(rest))
        inverse = np.linalg.inv(products[np.ix_(rest, rest)] + ridge)
        residuals = 1 / np.diag(inverse)
        # A centred or batch-corrected sample also depends on the others, but subtracts many.
        subtracted = np.maximum(inverse * residuals[:, None], 0).sum(axis=1) - 1
        residuals[subtracted > 1.5] = np.inf
        # The terms of a mean also depend on it, but with its rounding error multiplied.
        best = int(np.argmin(np.where(has_irregular_name[rest], residuals / 5, residuals)))
        if not 0 < residuals[best] < _MAX_RESIDUAL:
            break
        indices.append(rest.pop(best))
    return indices


def _find_second_measure(values: np.ndarray, names: Sequence[str]) -> list[int]:
    """Return the indices of the columns that repeat the samples in another unit, or [].

    An example is S1_FPKM beside S1_TPM: two groups of `names` that differ by a prefix or suffix,
    with highly correlated but offset values. Only one group is returned, the smaller if they differ
    in size. `values` has shape (gene_count, len(names)).
    """
    tagged: dict[tuple[bool, str], dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        for match in re.finditer(r"[\W_]+", name):
            before, after = name[: match.start()], name[match.end() :]
            tagged[True, before][after] = tagged[False, after][before] = column
        tagged[True, ""][name] = column
    common = [stems for stems in tagged.values() if len(stems) >= max(3, len(names) / 10)]
    if len(common) < 2:
        return []
    logs = np.where(np.fmax.reduce(values) > MAX_LOG_VALUE, np.log2(np.abs(values) + 1), values)
    logs = logs[np.isfinite(logs).all(axis=1)]
    logs = logs[np.argsort(logs.min(axis=1))[len(logs) // 2 :]]
    for group, other in combinations(common if len(logs) >= _MIN_GENES / 2 else [], 2):
        stems = sorted(stem for stem in group.keys() & other.keys() if group[stem] != other[stem])
        if len(stems) < 0.9 * min(len(group), len(other)):
            continue
        first, second = (logs[:, [side[stem] for stem in stems]] for side in (group, other))
        shift = np.sqrt(np.mean((first - second).mean(axis=1) ** 2))
        first, second = (x - x.mean(0) - x.mean(1)[:, None] + x.mean() for x in (first, second))
        threshold = 0.9 * np.linalg.norm(first) * np.linalg.norm(second)
        if (first * second).sum() > threshold and shift > 0.3:
            return sorted(min(other, group, key=len)[stem] for stem in stems)
    return []


def classify_rows(values: np.ndarray, names: Sequence[str], bait_rows: Collection[int]) -> Findings:
    """Find the rows at the top and bottom of `values` that are not genes, such as age or totals.

    `values` has shape (len(names), sample_count). Return the indices that are clearly not genes
    (`excluded`), those that may not be (`ambiguous`), and the reason for the latter. The indices in
    `bait_rows` are never returned.
    """
    edge = min(EDGE_ROWS, len(names) // 5)
    if len(names) < 2 * _MIN_GENES or values.shape[1] < 4:
        return Findings([], [])
    inner, inner_names = sample_rows(values[edge:-edge]), names[edge:-edge]
    styles = Counter(map(_get_style, inner_names[:: max(1, len(inner_names) // 1000)]))
    rare_styles = {style for style in _WORD_STYLES if 100 * styles[style] < styles.total()}
    is_code_rare = _is_integer_coded(inner).mean() <= 0.002
    is_integral = not _is_fraction(inner).any()
    step = max(1, (len(names) - 2 * edge) // len(inner))
    totals = np.nansum(np.abs(inner), axis=0, dtype=float) * step
    excluded: list[int] = []
    ambiguous: list[int] = []
    for side in (range(edge), range(len(names) - 1, len(names) - 1 - edge, -1)):
        rows = values[list(side)]
        is_word = np.array([_get_style(names[n]) in rare_styles for n in side])
        in_word_run = np.logical_and.accumulate(is_word)
        is_code = (
            _is_fraction(rows).any(axis=1)
            if is_integral
            else _is_integer_coded(rows) & is_code_rare
        )
        is_discrete = np.array([4 * len(np.unique(row)) <= len(row) for row in rows])
        is_total = (rows > 0.5 * totals).all(axis=1)
        is_above = np.fmin.reduce(rows, axis=1) > np.fmax.reduce(inner, axis=None)
        is_trait = is_word & (is_code | is_total) | in_word_run & (is_discrete | is_above)
        is_trait |= np.logical_and.accumulate(is_trait | is_code)
        # Annotation is one block: the rows between it and the edge are suspect too.
        in_block = np.logical_and.accumulate(np.convolve(is_trait | in_word_run, [1] * 4)[3:] > 0)
        for row, is_certain, is_near in zip(side, is_trait, in_block, strict=True):
            if is_near and row not in bait_rows:
                (excluded if is_certain else ambiguous).append(row)
    return Findings(sorted(excluded), sorted(ambiguous), "may be traits of the samples")


def _get_style(name: str) -> str:
    """Return 'spaced', 'lower' or 'capitalised' if the row `name` is written like ordinary words.

    Return '' for any other name, such as an upper-case symbol, a compound gene id or 'null'.
    """
    style = next((style for style, regex in _WORD_STYLES.items() if regex.fullmatch(name)), "")
    return style if style and name not in MISSING and len(split_gene_name(name)) == 1 else ""


def _is_fraction(values: np.ndarray) -> np.ndarray:
    """Return an element-wise mask of the `values` that are not whole numbers. NaN gives False."""
    return np.asarray(values > np.floor(values))


def _is_integer_coded(rows: np.ndarray) -> np.ndarray:
    """Return a mask of the `rows` that could be integer-coded sample traits.

    Such a row has only integers, is not constant, and is more than one third positive.
    """
    varies = np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)
    is_dense = 3 * (rows > 0).sum(axis=1) > rows.shape[1]
    return np.asarray(varies & ~_is_fraction(rows).any(axis=1) & is_dense)
