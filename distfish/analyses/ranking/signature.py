"""The signature algorithm (Ihmels et al. 2002): score samples by the bait, then genes by them."""

import numpy as np

from distfish.core.tasks import Arrays
from distfish.core.variables import DeclaredArrays, Variable
from distfish.preparation.ranks import normalize_rows

CITATION = "Ihmels J et al. (2002), Nature Genetics 31:370–377, for the signature algorithm."
SAMPLE_THRESHOLD = 2.0
"""In standard deviations of the mean of as many unrelated genes as the bait has."""
STANDARDISED = Variable("standardised", "gene", "sample")
"""Residuals with a mean of 0 and a variance of 1 for each gene."""


def derive_arrays(residuals: np.ndarray) -> DeclaredArrays:
    """Return `STANDARDISED`: `residuals` with mean 0 and variance 1 for each gene (row)."""
    return {STANDARDISED: normalize_rows(residuals, "pearson") * residuals.shape[1] ** 0.5}


def score_genes(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Score each gene by its expression in the samples where the bait's expression is extreme.

    The score of gene i is the mean of s_j·x_ij over those samples j, where x is standardised
    expression and s_j its mean over the bait. A sample is extreme if |s_j| is at least
    `SAMPLE_THRESHOLD` standard errors. If none is, the most extreme is used.
    """
    signature = arrays[STANDARDISED][bait_indices].mean(axis=0)
    magnitudes = np.abs(signature)
    is_extreme = magnitudes >= min(SAMPLE_THRESHOLD / len(bait_indices) ** 0.5, magnitudes.max())
    return np.asarray(arrays[STANDARDISED] @ (signature * is_extreme) / int(is_extreme.sum()))
