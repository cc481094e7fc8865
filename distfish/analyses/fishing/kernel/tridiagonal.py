"""The largest eigenpairs of the small symmetric tridiagonal matrices that Lanczos builds.

Each lane holds one matrix of `size` rows. `diagonal` and `coupling` have shape (size + 2, LANES).
`coupling[j]` is the off-diagonal entry between rows `j - 1` and `j`, and `coupling[0]` is 0.
"""

from typing import Any

import numpy as np

from distfish.analyses.fishing.kernel.lanes import fabs, fma, load, select_gt, splat, sqrt, store
from distfish.analyses.jit import compile_inline

_PASS_COUNT = 8
_MIN_PIVOT = 1e-7
"""As a fraction of the width of the spectrum."""
_GOLDEN_RATIO = 0.618034


@compile_inline
def _estimate_bounds(diagonal: np.ndarray, coupling: np.ndarray, size: int) -> tuple[Any, Any]:
    """Return a lower bound of a tridiagonal matrix's eigenvalues, and the distance to an upper one.

    These are Gershgorin's bounds, in each lane. The matrix is symmetric, with `size` rows and the
    off-diagonal `coupling`.
    """
    low = high = load(diagonal, 0)
    for j in range(size):
        radius = load(coupling, j) + load(coupling, j + 1)
        lower, upper = load(diagonal, j) - radius, load(diagonal, j) + radius
        low, high = select_gt(low, lower, lower, low), select_gt(upper, high, upper, high)
    return low, select_gt(high - low, 1e-6, high - low, 1e-6)


@compile_inline
def _find_eigenvalue(diagonal: np.ndarray, coupling: np.ndarray, size: int, index: int) -> Any:
    """Return eigenvalue `index` (0 is the largest) of each lane's symmetric tridiagonal matrix.

    The matrix has `size` rows and the off-diagonal `coupling`. Each pass narrows the search
    interval to a quarter, by counting the eigenvalues above three points (Sturm counts).
    """
    low, width = _estimate_bounds(diagonal, coupling, size)
    one, rank = splat(1.0), splat(np.float32(index))
    for _ in range(_PASS_COUNT):
        width = width * splat(0.25)
        s0, s1, s2 = low + width, fma(width, 2.0, low), fma(width, 3.0, low)
        p0 = p1 = p2 = one  # The pivots at the shifts s0, s1 and s2.
        n0 = n1 = n2 = splat(0.0)  # The numbers of eigenvalues above each shift.
        for j in range(size):
            entry = load(diagonal, j)
            square = fma(load(coupling, j), load(coupling, j), 1e-30)  # Avoids 0 / 0.
            p0, p1 = entry - s0 - square / p0, entry - s1 - square / p1
            p2 = entry - s2 - square / p2
            n0, n1 = n0 + select_gt(0.0, p0, 0.0, one), n1 + select_gt(0.0, p1, 0.0, one)
            n2 = n2 + select_gt(0.0, p2, 0.0, one)
        low = select_gt(n2, rank, s2, select_gt(n1, rank, s1, select_gt(n0, rank, s0, low)))
    return fma(width, 0.5, low)


@compile_inline
def find_eigenvector(
    diagonal: np.ndarray,
    coupling: np.ndarray,
    size: int,
    vectors: np.ndarray,
    index: int,
    inverses: np.ndarray,
) -> None:
    """Write unit eigenvector `index` of each lane's tridiagonal matrix to `vectors[index]`.

    The matrix is symmetric, with `size` rows and the off-diagonal `coupling`. Index 0 has the
    largest eigenvalue. Inverse iteration finds the vector, orthogonal to `vectors[:index]`, which
    must already be filled. `vectors` has shape (eigenvector_count, size + 2, LANES). `inverses`,
    shape (size + 2, LANES), is scratch space for the reciprocals of the pivots.
    """
    shift, vector = _find_eigenvalue(diagonal, coupling, size, index), vectors[index]
    floor, inverse = _estimate_bounds(diagonal, coupling, size)[1] * splat(_MIN_PIVOT), splat(0.0)
    for j in range(size):
        pivot = load(diagonal, j) - shift - load(coupling, j) * load(coupling, j) * inverse
        inverse = splat(1.0) / select_gt(fabs(pivot), floor, pivot, floor)
        store(inverses, j, inverse)
        guess = (j + 1) * (j + 1 + index) * _GOLDEN_RATIO
        store(vector, j, splat(guess - int(guess) + 0.1))
    for _ in range(2):
        entry = splat(0.0)
        for j in range(size):
            entry = (load(vector, j) - load(coupling, j) * entry) * load(inverses, j)
            store(vector, j, entry)
        for j in range(size - 2, -1, -1):
            entry = load(vector, j) - load(coupling, j + 1) * load(inverses, j) * entry
            store(vector, j, entry)
        for earlier in range(index):
            overlap = splat(0.0)
            for j in range(size):
                overlap = fma(load(vector, j), load(vectors[earlier], j), overlap)
            for j in range(size):
                store(vector, j, load(vector, j) - overlap * load(vectors[earlier], j))
        norm2 = splat(1e-30)
        for j in range(size):
            norm2 = fma(load(vector, j), load(vector, j), norm2)
        scale = splat(1.0) / sqrt(norm2)
        for j in range(size):
            store(vector, j, load(vector, j) * scale)
