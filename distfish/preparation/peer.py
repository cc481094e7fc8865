"""The PEER model: variational Bayesian factor analysis (Stegle et al. 2010).

Expression is `Y = W Xᵀ + noise`. Factors `X` are standard normal, the weights of factor `k`
have precision `α_k ~ Gamma(0.001, 0.1)`, and gene `g` has noise precision
`τ_g ~ Gamma(0.1, 10)`. The mean term is the centring that the caller has done.
"""

from typing import NamedTuple

import numpy as np

WEIGHT_PRIOR = (0.001, 0.1)
NOISE_PRIOR = (0.1, 10.0)
TOLERANCE = 1e-5
"""The fit has converged when the relative change in residual variance is below this."""


class PeerFit(NamedTuple):
    factors: np.ndarray
    """Samples × factors."""
    weights: np.ndarray
    """Genes × factors."""
    iteration_count: int
    has_converged: bool


def fit_peer(centred: np.ndarray, initial: np.ndarray, max_iterations: int = 1000) -> PeerFit:
    """Fit the PEER model to `centred`, shape (gene_count, sample_count).

    `initial` is an orthonormal estimate of the factors, shape (sample_count, factor_count).
    """
    gene_count, sample_count = centred.shape
    squares = np.einsum("ij,ij->i", centred, centred, dtype=np.float64)
    identity = np.eye(initial.shape[1])
    factors = initial * np.sqrt(sample_count)
    factor_moment = factors.T @ factors
    projected = centred @ factors.astype(np.float32)
    weight_precision = np.ones(len(identity))
    noise_precision = (NOISE_PRIOR[0] + sample_count / 2) / (NOISE_PRIOR[1] + squares / 2)
    previous_error = np.inf

    for iteration in range(1, max_iterations + 1):
        # Gene g's weights have covariance (diag α + τ_g E[XᵀX])⁻¹. One change of axes makes that
        # diagonal for all genes at once, so no matrix is inverted per gene.
        root = weight_precision**-0.5
        spectrum, axes = np.linalg.eigh(root[:, None] * factor_moment * root)
        axes *= root[:, None]
        variances = 1 / (1 + noise_precision[:, None] * spectrum)
        coordinates = projected @ axes
        rotated = noise_precision[:, None] * variances * coordinates
        weights = rotated @ axes.T

        weight_squares = np.einsum("ij,ij->j", weights, weights) + axes**2 @ variances.sum(axis=0)
        weight_rate = WEIGHT_PRIOR[1] + weight_squares / 2
        weight_precision = (WEIGHT_PRIOR[0] + gene_count / 2) / weight_rate
        cross_terms = np.einsum("ij,ij->i", rotated, coordinates)
        errors = squares - 2 * cross_terms + (rotated**2 + variances) @ spectrum
        noise_precision = (NOISE_PRIOR[0] + sample_count / 2) / (NOISE_PRIOR[1] + errors / 2)

        has_converged = abs(previous_error - errors.sum()) < TOLERANCE * errors.sum()
        if has_converged or iteration == max_iterations:
            break
        previous_error = errors.sum()

        weighted = weights * noise_precision[:, None]
        weight_covariance = (axes * (noise_precision @ variances)) @ axes.T
        covariance = np.linalg.inv(identity + weighted.T @ weights + weight_covariance)
        factors = (centred.T @ weighted.astype(np.float32)) @ covariance
        factor_moment = factors.T @ factors + sample_count * covariance
        projected = centred @ factors.astype(np.float32)

    factors, weights = factors.astype(np.float32), weights.astype(np.float32)
    return PeerFit(factors, weights, iteration, bool(has_converged))
