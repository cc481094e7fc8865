"""Find and average samples that are not independent: copies, and samples of one donor."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.genes import TEXT_DTYPE
from distfish.preparation.units import infer_units

GENE_COUNT = 1500
"""Samples are compared in this many well-measured genes: those that differ most between people."""
MAX_DISTANCE_RATIO = 0.25
"""The squared distance between copies is below this fraction of that to any other sample. In real
cohorts, the ratio for different people is at least 0.45."""
SMALL_GENE_COUNT, STRICT_DISTANCE_RATIO = 500, 0.05
"""Below this gene count the stricter ratio applies, because samples are closer by chance."""
MAX_COPY_COUNT = 10
"""A larger group of similar samples is a condition or a tissue, unless they are identical."""
OUTLIER_RATIO = 5
"""An outlier's squared distance from the mean sample exceeds this multiple of the median."""
_MIN_GENE_COUNT = 10
_BLOCK_SIZE = 512
_GTEX_ID = re.compile(r"GTEX[-._]([A-Z0-9]{4,5})[-._]\d{4}(?!\d)")
_TCGA_BARCODE = re.compile(r"TCGA[-._]([A-Z0-9]{2})[-._]([A-Z0-9]{4})(?![A-Z0-9])")


def parse_gtex_donors(samples: Sequence[str]) -> list[str]:
    """Return the donor in each GTEx sample id, and "" for other ids.

    >>> parse_gtex_donors(["GTEX-1117F-0226-SM-5GZZ7", "GTEX.N7MS.0007.SM.2D7W1", "liver_1"])
    ['1117F', 'N7MS', '']
    """
    return [match[1] if match else "" for match in map(_GTEX_ID.match, samples)]


def parse_donors(samples: Sequence[str]) -> list[str]:
    """Return the donor in each GTEx sample id or TCGA barcode, and "" for other ids.

    >>> parse_donors(["TCGA-BP-4160-11A", "GTEX-1117F-0226", "liver_1"])
    ['BP4160', '1117F', '']
    """
    patients = ["".join(m.groups()) if m else "" for m in map(_TCGA_BARCODE.match, samples)]
    return [gtex or tcga for gtex, tcga in zip(parse_gtex_donors(samples), patients, strict=True)]


def group_duplicates(values: np.ndarray, gene_ids: np.ndarray, donors: Sequence[str]) -> np.ndarray:
    """Return, for each sample, the lowest index in its group of copies and same-donor samples.

    `values` has shape (gene_count, sample_count). `donors` has "" where the donor is unknown.
    """
    parents = np.arange(len(donors))

    def find_root(sample: int) -> int:
        """Return the representative of `sample` in the union-find forest `parents`."""
        while parents[sample] != sample:
            sample = parents[sample]
        return sample

    first_indices: dict[str, int] = {}
    related = [(first_indices.setdefault(donor, i), i) for i, donor in enumerate(donors) if donor]
    for pair in (*related, *_find_copies(_compute_profiles(values, gene_ids))):
        roots = find_root(pair[0]), find_root(pair[1])
        parents[max(roots)] = min(roots)
    return np.array([find_root(sample) for sample in range(len(parents))], int)


def find_outlier_samples(values: np.ndarray, gene_ids: np.ndarray) -> list[int]:
    """Return the indices of the columns of `values` far from the mean sample, farthest first."""
    profiles = _compute_profiles(values, gene_ids)
    if not profiles.size:
        return []
    distances = np.nansum(profiles**2, axis=1) / np.maximum(np.isfinite(profiles).sum(axis=1), 1)
    outlier_count = np.count_nonzero(distances > OUTLIER_RATIO * np.median(distances))
    return [int(index) for index in np.argsort(-distances)[:outlier_count]]


def average_columns(values: np.ndarray, groups: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the mean of each group of columns, ignoring NaN, shape (row_count, group_count).

    `groups` has the group index, consecutive from 0, of each column of `values`.
    """
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(np.asarray(groups)[order], prepend=-1))
    values = values[:, order]
    is_present = ~np.isnan(values)
    sums = np.add.reduceat(np.where(is_present, values, 0), starts, axis=1, dtype=np.float64)
    counts = np.add.reduceat(is_present, starts, axis=1, dtype=np.int32)
    return (sums / np.where(counts, counts, np.nan)).astype(values.dtype)


def average_covariates(covariates: Mapping[str, list[Any]], groups: np.ndarray) -> dict[str, Any]:
    """Return the mean of each covariate in each of the sample `groups`.

    A categorical covariate becomes one fraction per level, named `COLUMN=LEVEL`.
    """
    columns: dict[str, pd.Series] = {}
    for name, values in covariates.items():
        column = pd.Series(values)
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = column
        else:
            columns |= dict(pd.get_dummies(column, prefix=name, prefix_sep="=").items())
    rows = {name: column.to_numpy(float)[None] for name, column in columns.items()}
    return {name: average_columns(row, groups)[0].tolist() for name, row in rows.items()}


def _compute_profiles(values: np.ndarray, gene_ids: np.ndarray) -> np.ndarray:
    """Return standardised, depth-independent logarithms of up to `GENE_COUNT` variable genes.

    `values` has shape (gene_count, sample_count) and the result (sample_count, selected_count). The
    result is empty if fewer than `_MIN_GENE_COUNT` genes vary.
    """
    order = pd.array(gene_ids, TEXT_DTYPE).argsort()
    rows = values[order[:: max(1, len(gene_ids) // (4 * GENE_COUNT))]]
    rows = rows[np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)]
    if len(rows) < _MIN_GENE_COUNT:
        return np.empty((0, 0))
    # Few values at the floor mark a well-measured gene, in centred logarithms too.
    floor_counts = (~(rows > np.fmin.reduce(rows, axis=1, keepdims=True))).sum(axis=1)
    by_quality = np.lexsort((-np.nanmean(rows, axis=1), floor_counts))
    rows = rows[by_quality[: max(GENE_COUNT, len(rows) * 2 // 3)]]
    units = infer_units(rows).units
    if units != "log":
        rows = np.log2(np.maximum(rows, 0) * (1e6 if units == "proportions" else 1) + 1)
    rows -= np.nanmean(rows, axis=1, keepdims=True)
    rows -= np.nansum(rows, axis=0) / np.maximum(np.isfinite(rows).sum(axis=0), 1)
    deviations = np.nanstd(rows, axis=1)
    most_variable = np.argsort(-deviations, kind="stable")[:GENE_COUNT]
    return np.ascontiguousarray(rows[most_variable].T / np.maximum(deviations[most_variable], 1e-6))


def _find_copies(profiles: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of samples that are copies, from samples × genes `profiles`.

    Copies are identical, or far closer to each other than to the other samples. A sample is also
    paired with itself, unless it equals an earlier one.
    """
    first_indices: dict[bytes, int] = {}
    yield from ((first_indices.setdefault(row.tobytes(), i), i) for i, row in enumerate(profiles))
    distinct = np.array(list(first_indices.values()), int)
    max_copies = min(MAX_COPY_COUNT, len(distinct) // 4)
    if not max_copies:
        return
    neighbours, distances = _find_nearest(profiles[distinct], max_copies + 1)
    ratio = MAX_DISTANCE_RATIO if profiles.shape[1] >= SMALL_GENE_COUNT else STRICT_DISTANCE_RATIO
    # Two outliers are far from the rest too, so they must also be closer than the median distance.
    next_distances = np.minimum(distances[:, 1:], np.median(distances[:, -1]))
    is_gap = distances[:, :-1] < ratio * next_distances
    is_before_gap = np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
    pairs = {(index, neighbours[index, rank]) for index, rank in np.argwhere(is_before_gap)}
    yield from ((distinct[i], distinct[j]) for i, j in pairs if (j, i) in pairs)


def _find_nearest(profiles: np.ndarray, neighbour_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of each row's nearest other rows, nearest first.

    Both have shape (sample_count, neighbour_count). A distance is the mean squared difference over
    the genes that both rows of `profiles` have.
    """
    mask = (~np.isnan(profiles)).astype(np.float32)
    is_complete = mask.all()
    filled = np.nan_to_num(profiles)
    squares = filled**2
    squared_norms = squares.sum(axis=1)
    neighbours, distances = [], []
    for start in range(0, len(filled), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        pairwise = -2 * filled[block] @ filled.T
        if is_complete:
            pairwise += squared_norms[block, None]
            pairwise += squared_norms
            pairwise /= mask.shape[1]
        else:
            shared_counts = mask[block] @ mask.T
            pairwise += squares[block] @ mask.T + mask[block] @ squares.T
            pairwise /= np.maximum(shared_counts, 1)
            pairwise[4 * shared_counts < mask.shape[1]] = np.inf
        np.fill_diagonal(pairwise[:, block], np.inf)
        nearest = np.argpartition(pairwise, neighbour_count - 1, axis=1)[:, :neighbour_count]
        nearest_distances = np.take_along_axis(pairwise, nearest, axis=1)
        neighbours.append(np.take_along_axis(nearest, nearest_distances.argsort(axis=1), axis=1))
        distances.append(np.sort(nearest_distances, axis=1))
    return np.concatenate(neighbours), np.concatenate(distances)
