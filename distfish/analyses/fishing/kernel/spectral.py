"""The spectral embedding of sub-pools, by Lanczos iteration.

The eigenvectors of the smallest eigenvalues of L = I − D^-1/2 A D^-1/2 are those of the largest of
D^-1/2 A D^-1/2. The first is known, √degree, and is deflated.

The number of steps is fixed. An eigenvector with a well-separated eigenvalue, such as that of a
module, converges within them. One of many with nearly equal eigenvalues comes out as a mixture of
these, whose order is determined by noise in any case.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from distfish.analyses.fishing.alignment import make_aligned_zeros
from distfish.analyses.fishing.kernel.affinity import multiply_affinities
from distfish.analyses.fishing.kernel.lanes import (
    LANES,
    fma,
    is_any_gt,
    load,
    select_gt,
    splat,
    sqrt,
    store,
)
from distfish.analyses.fishing.kernel.random import draw_uniform
from distfish.analyses.fishing.kernel.tridiagonal import find_eigenvector
from distfish.analyses.jit import compile_inline

STEPS, STEPS_PER_EIGENVECTOR = 6, 3
_BELOW_SPECTRUM = -2.0
_MIN_COUPLING = 1e-5


class Buffers(NamedTuple):
    """The working memory of `embed_subpools`, reused from one batch of sub-pools to the next."""

    basis: np.ndarray
    """Shape (step_count + 2, width, LANES): √degree, normalized, and then the Lanczos vectors."""
    scale: np.ndarray
    """Shape (width, LANES): 1 / √degree, or 0 for a gene of degree 0."""
    scaled: np.ndarray
    """Shape (width, LANES): the current Lanczos vector times `scale`."""
    diagonal: np.ndarray
    """Shape (step_count + 2, LANES), like the next three: the tridiagonal matrix's diagonal."""
    coupling: np.ndarray
    """Its off-diagonal."""
    overlaps: np.ndarray
    """The negated dot products of a vector with the rows of `basis`."""
    inverses: np.ndarray
    """Scratch space for `find_eigenvector`."""
    weights: np.ndarray
    """Shape (eigenvector_count, step_count + 2, LANES): the tridiagonal matrix's eigenvectors."""

    @classmethod
    def allocate(cls, width: int, eigenvector_count: int) -> Self:
        """Return zeroed buffers for finding `eigenvector_count` eigenvectors of `width` genes.

        Their length sets the number of Lanczos steps.
        """
        length = min(width - 1, STEPS + STEPS_PER_EIGENVECTOR * eigenvector_count) + 2
        by_gene = (make_aligned_zeros(width, LANES) for _ in range(2))
        by_step = (make_aligned_zeros(length, LANES) for _ in range(4))
        weights = make_aligned_zeros(eigenvector_count, length, LANES)
        return cls._make([make_aligned_zeros(length, width, LANES), *by_gene, *by_step, weights])


@compile_inline
def _compute_dot(left: np.ndarray, right: np.ndarray) -> Any:
    """Return the dot product, in each lane, of `left` and `right`, both of shape (width, LANES)."""
    s0 = s1 = s2 = s3 = splat(0.0)
    for i in range(0, len(left), 4):
        s0 = fma(load(left, i), load(right, i), s0)
        s1 = fma(load(left, i + 1), load(right, i + 1), s1)
        s2 = fma(load(left, i + 2), load(right, i + 2), s2)
        s3 = fma(load(left, i + 3), load(right, i + 3), s3)
    return (s0 + s1) + (s2 + s3)


@compile_inline
def _normalize_vector(vector: np.ndarray) -> Any:
    """Scale `vector`, shape (width, LANES), to unit norm in place, and return its former norm."""
    norm = sqrt(_compute_dot(vector, vector))
    factor = select_gt(norm, 0.0, splat(1.0) / norm, 0.0)
    for i in range(len(vector)):
        store(vector, i, load(vector, i) * factor)
    return norm


@compile_inline
def _add_weighted_rows(rows: np.ndarray, count: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Add `weights[i] * rows[i]` to `out` for each `i` below `count`.

    The shapes are (≥ count, width, LANES) for `rows`, (≥ count, LANES) for `weights`, and
    (width, LANES) for `out`.
    """
    width = len(out)
    for i in range(0, width, 4):
        s0, s1 = load(out, i), load(out, i + 1)
        s2, s3 = load(out, i + 2), load(out, i + 3)
        for row in range(count):
            weight, start = load(weights, row), row * width + i
            s0, s1 = fma(load(rows, start), weight, s0), fma(load(rows, start + 1), weight, s1)
            s2, s3 = fma(load(rows, start + 2), weight, s2), fma(load(rows, start + 3), weight, s3)
        for offset, sums in enumerate((s0, s1, s2, s3)):
            store(out, i + offset, sums)


@compile_inline
def _project_out_basis(vector: np.ndarray, work: Buffers, row_count: int) -> None:
    """Make `vector`, shape (width, LANES), orthogonal to `work.basis[:row_count]` in place."""
    for row in range(row_count):
        store(work.overlaps, row, splat(0.0) - _compute_dot(work.basis[row], vector))
    _add_weighted_rows(work.basis, row_count, work.overlaps, vector)


@compile_inline
def _restart_lanes(work: Buffers, row: int, states: np.ndarray) -> None:
    """Draw a new `work.basis[row]` in the lanes whose Lanczos iteration has broken down.

    In those lanes, the off-diagonal entry `work.coupling[row - 1]` is nearly 0, and is set to 0.
    The new vector is random, orthogonal to the earlier rows, and zero for genes of degree 0.
    `states`, shape (LANES + 1, 1), holds each lane's random state.
    """
    start, norm = work.scaled, load(work.coupling, row - 1)
    for lane in range(LANES):
        if work.coupling[row - 1, lane] < _MIN_COUPLING:
            for gene in range(len(start)):
                centred = draw_uniform(states[lane]) - 0.5
                start[gene, lane] = centred * (work.scale[gene, lane] > 0)
    for _ in range(2):
        _project_out_basis(start, work, row)
    _normalize_vector(start)
    for gene in range(len(start)):
        old = load(work.basis[row], gene)
        store(work.basis[row], gene, select_gt(_MIN_COUPLING, norm, load(start, gene), old))
    store(work.coupling, row - 1, select_gt(_MIN_COUPLING, norm, 0.0, norm))


@compile_inline
def embed_subpools(bands: np.ndarray, points: np.ndarray, work: Buffers, states: np.ndarray) -> Any:
    """Write the spectral embedding of the affinity matrices in `bands` to `points`.

    `points` has shape (row_count, width, LANES). Row 0 becomes 1 for genes of positive degree, and
    0 for the others, which are excluded. The next rows become the eigenvectors. `states`, shape
    (LANES + 1, 1), holds each lane's random state.

    Return 1 in each lane, or 0 if it has too few genes for that many eigenvectors.
    """
    basis, scale, scaled = work.basis, work.scale, work.scaled
    width, axis_count = len(scale), len(work.weights)
    for gene in range(width):
        store(scaled, gene, splat(1.0))
    multiply_affinities(bands, scaled, scale)
    for gene in range(width):
        root = sqrt(load(scale, gene))
        store(basis[0], gene, root)
        store(scale, gene, select_gt(root, 0.0, splat(1.0) / root, 0.0))
        store(points[0], gene, select_gt(root, 0.0, 1.0, 0.0))
    max_rank, size = _compute_dot(points[0], points[0]) - splat(1.0), len(basis) - 2
    _normalize_vector(basis[0])
    store(work.coupling, 0, splat(0.0))

    for step in range(1, size + 1):
        # The iteration breaks down when eigenvalues repeat, as in a disconnected sub-pool.
        if is_any_gt(_MIN_COUPLING, load(work.coupling, step - 1)):
            _restart_lanes(work, step, states)
        previous, current, following = basis[step - 1], basis[step], basis[step + 1]
        # A tiny sub-pool has fewer dimensions than there are steps.
        is_active = select_gt(np.float32(step), max_rank, 0.0, 1.0)
        for gene in range(width):
            store(current, gene, load(current, gene) * is_active)
            store(scaled, gene, load(current, gene) * load(scale, gene))
        multiply_affinities(bands, scaled, following)
        alpha, beta = _compute_dot(following, scaled), load(work.coupling, step - 1) * is_active
        store(work.diagonal, step - 1, select_gt(is_active, 0.0, alpha, _BELOW_SPECTRUM))
        store(work.coupling, step - 1, beta)
        if step < size:
            for gene in range(width):
                projection = fma(load(current, gene), alpha, load(previous, gene) * beta)
                store(following, gene, load(following, gene) * load(scale, gene) - projection)
            _project_out_basis(following, work, step + 1)
            store(work.coupling, step, _normalize_vector(following))

    for index in range(min(axis_count, size)):
        find_eigenvector(work.diagonal, work.coupling, size, work.weights, index, work.inverses)
        for gene in range(width):
            store(points[1 + index], gene, splat(0.0))
        _add_weighted_rows(basis[1:], size, work.weights[index], points[1 + index])
    return select_gt(np.float32(axis_count), max_rank, 0.0, 1.0)
