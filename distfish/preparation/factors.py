"""Known covariates and principal components, as orthonormal bases over the samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.errors import InputError
from distfish.options.preparation import PreparationOptions
from distfish.preparation.peer import fit_peer
from distfish.preparation.ranks import compute_row_medians, normalize_rows

MIN_EXCESS = 0.01
"""A hidden factor's fraction of the variance must exceed the noise edge by at least this."""
MODULE_GENE_COUNT, MAX_EXCESS = 100, 0.1
"""With few genes, one module is a large fraction of the variance. The excess must therefore also
equal the variance of `MODULE_GENE_COUNT` genes, up to a limit of `MAX_EXCESS`."""
MIN_BREADTH = 0.3
"""The minimum ratio of the median to the mean, over genes, of the variance that a factor explains.
Normally distributed effects give 0.45, as do real cohorts' factors; modules give 0.1 to 0.25."""


def compute_basis(columns: np.ndarray) -> np.ndarray:
    """Return a float32 orthonormal basis of the centred `columns`, shape (row_count, rank).

    The subspace does not depend on the order of `columns`, which may be constant or collinear.
    """
    centred: np.ndarray = columns - columns.mean(axis=0)
    centred = centred[:, np.ptp(columns, axis=0) > 0]
    if not centred.size:
        return centred.astype(np.float32)
    normalized = centred / np.linalg.norm(centred, axis=0)
    vectors, singular_values, _ = np.linalg.svd(normalized, full_matrices=False)
    return np.array(vectors[:, singular_values > 1e-6 * singular_values[0]], np.float32)


def encode_covariate(values: np.ndarray) -> np.ndarray:
    """Return the design columns of one covariate's `values`, shape (sample_count, column_count).

    Text becomes one indicator per level. Numbers become one column, with the mean where missing.
    """
    column = pd.Series(values)
    if not pd.api.types.is_numeric_dtype(column):
        return np.asarray(pd.get_dummies(column.astype(str)), float)
    column = column.astype(float)
    return np.asarray(column.fillna(column.mean()).fillna(0))[:, None]


def build_covariate_basis(covariates: Mapping[str, np.ndarray], sample_count: int) -> np.ndarray:
    """Return an orthonormal basis of `covariates`, shape (sample_count, dimension_count).

    Raises `InputError` if `dimension_count` exceeds half of `sample_count`.
    """
    columns = [encode_covariate(covariates[name]) for name in sorted(covariates)]
    basis = compute_basis(np.hstack([np.empty((sample_count, 0)), *columns]))
    if basis.shape[1] > sample_count // 2:
        # A merged category is named COLUMN=LEVEL, and its levels can name donors.
        names = sorted({name.partition("=")[0] for name in covariates})
        raise InputError(
            f"The covariates {', '.join(names)} take {basis.shape[1]} dimensions of "
            f"only {sample_count} samples. Omit those with nearly one level per sample."
        )
    return basis


def project_out(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the residuals of `rows` after regression on the orthonormal columns of `basis`.

    `rows` has shape (row_count, sample_count) and `basis` (sample_count, dimension_count).
    """
    if not basis.size:
        return rows
    fitted: np.ndarray = (rows @ basis) @ basis.T
    np.subtract(rows, fitted, out=fitted)
    return fitted


def compute_pca(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fractions of variance, descending, and the components as columns.

    `profiles` are unit rows, shape (gene_count, sample_count). The components have shape
    (sample_count, sample_count).
    """
    variances, components = np.linalg.eigh((profiles.T @ profiles).astype(np.float64))
    return variances[::-1] / variances.sum(), components[:, ::-1]


def choose_factors(
    profiles: np.ndarray, fractions: np.ndarray, components: np.ndarray, degrees_of_freedom: int
) -> np.ndarray:
    """Return the hidden factors: the `components` that exceed noise and affect most genes.

    `components` are the principal components of `profiles` (genes × samples), and `fractions` their
    fractions of the variance. Noise is the Marchenko-Pastur edge for the samples'
    `degrees_of_freedom`. The result has shape (sample_count, factor_count).

    The other large components are gene modules, which the analyses look for. Such a component is
    also often a mixture of modules, and removing it would make those correlate with each other.
    """
    gene_count = len(profiles)
    noise_edge = (1 + np.sqrt(degrees_of_freedom / gene_count)) ** 2 / degrees_of_freedom
    excess = np.clip(MODULE_GENE_COUNT / gene_count, MIN_EXCESS, MAX_EXCESS)
    significant = components[:, fractions > noise_edge + excess]
    explained = (significant.T.astype(np.float32) @ profiles.T) ** 2
    return significant[:, compute_row_medians(explained) >= MIN_BREADTH * explained.mean(axis=1)]


def remove_factors(
    residuals: np.ndarray, covariate_basis: np.ndarray, options: PreparationOptions
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Remove hidden factors (principal components or PEER factors) from `residuals`.

    `residuals` has shape (gene_count, sample_count), and `covariate_basis` has already been
    regressed out. Returns the new residuals, that basis extended by the factors, and the dataset
    attributes that describe the fit. Raises `InputError` if `options` ask for too many factors.
    """
    if options.factors == 0:
        return residuals, covariate_basis, {"factors": 0}
    degrees_of_freedom = residuals.shape[1] - 1 - covariate_basis.shape[1]
    profiles = normalize_rows(residuals, "cosine")
    fractions, components = compute_pca(profiles)
    if options.factors == "auto":
        components = choose_factors(profiles, fractions, components, degrees_of_freedom)
    del profiles
    factor_count = components.shape[1] if options.factors == "auto" else options.factors
    if factor_count > min(degrees_of_freedom, len(residuals)) - 2:
        raise InputError(
            f"Removing {factor_count} factors from {residuals.shape[1]} samples and "
            f"{len(residuals)} genes leaves too few dimensions to compute correlations.",
            "Lower --factors.",
        )
    factors = components[:, :factor_count].astype(np.float32)
    attributes: dict[str, Any] = {"factors": factor_count}
    if options.factor_model == "peer" and factor_count:
        peer = fit_peer(residuals, factors)
        attributes["peer_iterations"] = peer.iteration_count
        attributes["peer_converged"] = peer.has_converged
        residuals = residuals - peer.weights @ peer.factors.T
        factors = compute_basis(peer.factors)
    else:
        residuals = project_out(residuals, factors)
    return residuals, np.hstack([covariate_basis, factors]), attributes
