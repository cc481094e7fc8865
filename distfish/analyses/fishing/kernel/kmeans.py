"""k-means on the embeddings of sub-pools: Lloyd's algorithm, the best of ten k-means++ starts.

In every function, `k` is the number of clusters, and `states`, shape (LANES + 1, 1), holds each
lane's random state. `points` has shape (row_count, width, LANES). Its row 0 is 1 for genes and 0
for padding, so that a cluster's size is summed like a coordinate. The next `ndim` rows are
the coordinates. Rows of 0 pad `row_count` to a multiple of `UNROLL`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from distfish.analyses.fishing.alignment import make_aligned_zeros
from distfish.analyses.fishing.kernel.lanes import (
    LANES,
    fma,
    is_any_gt,
    load,
    select_eq,
    select_gt,
    splat,
    store,
)
from distfish.analyses.fishing.kernel.random import draw_uniform
from distfish.analyses.jit import compile_inline

START_COUNT = 10
"""As in the authors' code. With fewer, borderline genes are captured far more often."""
MAX_ITERATIONS = 100
UNROLL = 3
"""The number of rows of `points` that one pass over the genes sums."""


class Buffers(NamedTuple):
    """The working memory of `cluster_points`, and its result."""

    result: np.ndarray
    """Shape (width, LANES): each gene's cluster in the best start."""
    labels: np.ndarray
    """Shape (width, LANES): each gene's cluster in the current start."""
    weights: np.ndarray
    """Shape (width, LANES): the sampling weights of k-means++."""
    indices: np.ndarray
    """Shape (1, LANES): the genes that k-means++ drew last."""
    totals: np.ndarray
    """Shape (row_count, LANES): the sum of each row of `points`."""
    centres: np.ndarray
    """Shape (k, row_count, LANES), like the next two. Row 0 is unused."""
    planes: np.ndarray
    """The offset (row 0) and normal of the plane halfway between each centre and centre 0."""
    sums: np.ndarray
    """Each cluster's size (row 0) and sums of coordinates."""

    @classmethod
    def allocate(cls, points: np.ndarray, k: int) -> Self:
        """Return zeroed buffers for `k` clusters of an array with the shape of `points`."""
        row_count, width, _ = points.shape
        return cls(
            *(make_aligned_zeros(n, LANES) for n in (width, width, width, 1, row_count)),
            *(make_aligned_zeros(k, row_count, LANES) for _ in range(3)),
        )


@compile_inline
def _draw_genes(weights: np.ndarray, total: Any, indices: np.ndarray, states: np.ndarray) -> None:
    """Write a random gene index for each lane to `indices`, shape (1, LANES).

    The probabilities are `weights / total`, where `weights` has shape (width, LANES).
    """
    for lane in range(LANES):
        indices[0, lane] = draw_uniform(states[lane])
    threshold, cumulative, index = load(indices, 0) * total, splat(0.0), splat(0.0)
    for gene in range(len(weights) - 1):
        cumulative = cumulative + load(weights, gene)
        index = index + select_gt(cumulative, threshold, 0.0, 1.0)
    store(indices, 0, index)


@compile_inline
def _init_centres(points: np.ndarray, work: Buffers, states: np.ndarray, k: int, ndim: int) -> None:
    """Write `k` initial centres for `ndim`-dimensional `points` to `work.centres`, by k-means++.

    Each centre after the first is a gene drawn by its squared distance from the nearest centre.
    `states` has each lane's random state.
    """
    weights, total, width = points[0], load(work.totals, 0), len(work.weights)
    for centre in range(k):
        _draw_genes(weights, total, work.indices, states)
        for lane in range(LANES):
            for axis in range(1, ndim + 1):
                work.centres[centre, axis, lane] = points[axis, int(work.indices[0, lane]), lane]
        if centre == k - 1:
            return
        total = splat(0.0)
        for gene in range(width):
            squares = splat(0.0)
            for axis in range(1, ndim + 1):
                delta = load(points, axis * width + gene) - load(work.centres[centre], axis)
                squares = fma(delta, delta, squares)
            old = load(weights, gene)
            nearest = select_gt(old, squares, squares, old) if centre else squares * old
            store(work.weights, gene, nearest)
            total = total + nearest
        weights = work.weights


@compile_inline
def _find_nearest(points: np.ndarray, planes: np.ndarray, gene: int, k: int, ndim: int) -> Any:
    """Return the index of the centre nearest to `gene`, among `k` centres, in each lane.

    `planes[c]` has the offset and the `ndim` components of the normal of the hyperplane halfway
    between centres `c` and 0, which replace distances in the comparison.
    """
    label = best = splat(0.0)
    for centre in range(1, k):
        score = load(planes[centre], 0)
        for axis in range(1, ndim + 1):
            score = fma(load(points[axis], gene), load(planes[centre], axis), score)
        label = select_gt(score, best, np.float32(centre), label)
        best = select_gt(score, best, score, best)
    return label


@compile_inline
def _assign_labels(points: np.ndarray, work: Buffers, k: int, ndim: int) -> None:
    """Run the assignment step of k-means, for `k` centres in `ndim` dimensions.

    Each gene's nearest centre is written to `work.labels`, and each cluster's size and sums of
    coordinates to `work.sums`.
    """
    centres, planes, sums = work.centres, work.planes, work.sums
    for centre in range(1, k):  # The plane halfway between this centre and the first.
        offset = splat(0.0)
        for axis in range(1, ndim + 1):
            current, first = load(centres[centre], axis), load(centres[0], axis)
            store(planes[centre], axis, current - first)
            offset = fma(first - current, first + current, offset)
        store(planes[centre], 0, offset * splat(0.5))
    for row in range(0, ndim + 1, UNROLL):
        for offset in range(UNROLL):
            store(sums[0], row + offset, load(work.totals, row + offset))
        for centre in range(1, k):
            s0 = s1 = s2 = splat(0.0)
            for gene in range(len(work.labels)):
                if row == 0 and centre == 1:
                    store(work.labels, gene, _find_nearest(points, planes, gene, k, ndim))
                label, current = load(work.labels, gene), np.float32(centre)
                s0 = s0 + select_eq(label, current, load(points[row], gene), 0.0)
                s1 = s1 + select_eq(label, current, load(points[row + 1], gene), 0.0)
                s2 = s2 + select_eq(label, current, load(points[row + 2], gene), 0.0)
            for index, total in enumerate((s0, s1, s2), row):
                store(sums[centre], index, total)
                store(sums[0], index, load(sums[0], index) - total)


@compile_inline
def _run_lloyd(points: np.ndarray, work: Buffers, k: int, ndim: int) -> Any:
    """Run Lloyd's k-means iterations on `work.centres` and `work.labels`, in place.

    Stop when no centre moves, or after `MAX_ITERATIONS`. Return each lane's explained sum of
    squares, Σ size·‖centre‖² over the `k` clusters, which is higher for a better clustering.
    """
    explained = splat(0.0)
    for _ in range(MAX_ITERATIONS):
        _assign_labels(points, work, k, ndim)
        has_moved = explained = splat(0.0)
        for centre in range(k):
            sums, coordinates = work.sums[centre], work.centres[centre]
            size = load(sums, 0)
            for axis in range(1, ndim + 1):  # An empty cluster keeps its centre.
                mean = select_gt(size, 0.0, load(sums, axis) / size, load(coordinates, axis))
                has_moved = select_eq(mean, load(coordinates, axis), has_moved, 1.0)
                explained = explained + select_gt(size, 0.0, mean * load(sums, axis), 0.0)
                store(coordinates, axis, mean)
        if not is_any_gt(has_moved, 0.0):
            break
    return explained


@compile_inline
def _run_starts(points: np.ndarray, work: Buffers, states: np.ndarray, k: int, ndim: int) -> None:
    """Run k-means from ten random initializations, and write the best labels to `work.result`.

    There are `k` clusters in `ndim` dimensions, and `states` has each lane's random state. A gene
    whose entry in row 0 of `points` is 0, such as padding, gets the label -1.
    """
    for row in range(ndim + 1):
        total = splat(0.0)
        for gene in range(len(work.result)):
            total = total + load(points[row], gene)
        store(work.totals, row, total)
    best = splat(-1.0)
    for _ in range(START_COUNT):
        _init_centres(points, work, states, k, ndim)
        explained = _run_lloyd(points, work, k, ndim)
        for gene in range(len(work.result) if is_any_gt(explained, best) else 0):
            label = select_gt(load(points, gene), 0.0, load(work.labels, gene), -1.0)
            store(work.result, gene, select_gt(explained, best, label, load(work.result, gene)))
        best = select_gt(explained, best, explained, best)


@compile_inline
def cluster_points(points: np.ndarray, ndim: int, work: Buffers, states: np.ndarray) -> None:
    """Cluster each lane's `ndim`-dimensional `points` by k-means; write labels to `work.result`.

    The number of clusters is `len(work.centres)`, and `states` has each lane's random state.
    Padding and genes without affinity to any other gene get the label -1.
    """
    # With constant arguments, LLVM unrolls the loops of the default case.
    if len(work.centres) == ndim == 2:
        _run_starts(points, work, states, 2, 2)
    else:
        _run_starts(points, work, states, len(work.centres), ndim)
