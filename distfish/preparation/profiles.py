"""Residuals as unit vectors whose dot products are correlations."""

import numpy as np
import xarray as xr

from distfish.preparation.ranks import choose_correlation, normalize_rows

MAX_FACTOR_SHARE = 0.05
"""The largest share of the variance of a gene's ranks that ranking may return to the factors."""


def compute_unit_profiles(residuals: np.ndarray, basis: np.ndarray, correlation: str) -> np.ndarray:
    """Return `residuals` as float32 unit-length rows whose dot products are the `correlation`.

    `residuals` is genes × samples, and `basis` has the covariates and factors that were regressed
    out. Regression spreads a gene's tied values out by a small function of those, and ranking then
    magnifies that spread, so all genes with many ties would correlate. For "spearman", a gene is
    therefore left unranked if ranking would return over `MAX_FACTOR_SHARE` of its variance to them.
    """
    profiles = normalize_rows(residuals, correlation)
    if correlation != "spearman" or not basis.size:
        return profiles
    shares = _compute_factor_shares(profiles, basis)
    suspects = np.flatnonzero(shares > MAX_FACTOR_SHARE)
    unranked = normalize_rows(residuals[suspects], "pearson")
    # PEER shrinks its fit, so its residuals have a share of their own.
    is_distorted = shares[suspects] - _compute_factor_shares(unranked, basis) > MAX_FACTOR_SHARE
    profiles[suspects[is_distorted]] = unranked[is_distorted]
    return profiles


def compute_default_profiles(prepared: xr.Dataset) -> np.ndarray:
    """Return the residuals of `prepared` as unit-length rows whose dot products are correlations.

    The rows are genes. The correlation is Spearman's for bulk samples, and Pearson's for cells.
    """
    residuals, basis = prepared["residuals"].values, prepared["basis"].values
    return compute_unit_profiles(residuals, basis, choose_correlation(prepared.attrs))


def _compute_factor_shares(profiles: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the fraction of each unit row's variance that lies in the span of `basis`."""
    return np.asarray(np.square(profiles @ basis).sum(axis=1))
