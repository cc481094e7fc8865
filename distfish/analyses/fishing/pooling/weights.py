"""Tissue weights for a bait, so that a process active in few tissues is not diluted by the rest.

Weights depend on the correlations within the bait alone. They are independent of the candidates,
so the null distribution can use the same weights.
"""

import math
from itertools import pairwise

import numpy as np

from distfish.analyses.fishing.pooling.variables import EDGES, NULL_MOMENTS, SQUARED_NORMS
from distfish.analyses.fishing.profiles import PROFILES, SCALE
from distfish.core.tasks import Arrays

FULL_WEIGHT_FRACTION = 0.25
"""A tissue has weight 1 if the bait has this fraction of its coherence in the best tissue."""
STANDARD_ERROR_COUNT = 3
"""The best coherence is lowered by this many standard errors, because it is a maximum of many."""


def estimate_null_moments(
    squared_norms: np.ndarray, pairs: np.ndarray, products: np.ndarray
) -> np.ndarray:
    """Return the mean and standard deviation of random pairs' squared correlations, by tissue.

    `pairs` has gene indices, shape (2, pairs), and `products` their dot products within each
    tissue, shape (pairs, tissues). `squared_norms` has the squared length of each gene's profile in
    each tissue. The result has the shape (tissues, 2), with NaN for a tissue that has no pair.
    """
    moments = np.full((squared_norms.shape[1], 2), np.nan)
    for index, pair_norms in enumerate(squared_norms[pairs].prod(axis=0).T):
        if pair_norms.any():
            squares = products[pair_norms > 0, index] ** 2 / pair_norms[pair_norms > 0]
            moments[index] = squares.mean(), squares.std()
    return moments


def compute_tissue_weights(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return a weight from 0 to 1 for each pooled tissue, which grows with the bait's coherence.

    Coherence is the mean squared correlation of the bait genes in the tissue, minus that of random
    pairs. All weights are 1 if it is not clearly positive in any tissue.
    """
    coherence, standard_errors = np.zeros((2, len(arrays[EDGES]) - 1))
    for index, (start, stop) in enumerate(pairwise(arrays[EDGES])):
        null_mean, null_deviation = arrays[NULL_MOMENTS][index]
        gene_indices = bait_indices[arrays[SQUARED_NORMS][bait_indices, index] > 0]
        pair_count = math.comb(len(gene_indices), 2)
        if not pair_count or np.isnan(null_mean):
            continue
        norms = SCALE * np.sqrt(arrays[SQUARED_NORMS][gene_indices, index, None])
        rows = arrays[PROFILES][gene_indices, start:stop] / norms
        squares = (rows @ rows.T) ** 2
        coherence[index] = (squares.sum() - squares.trace()) / 2 / pair_count - null_mean
        standard_errors[index] = null_deviation / np.sqrt(pair_count)
    best = np.max(coherence - STANDARD_ERROR_COUNT * standard_errors)
    if best <= 0:
        return np.ones(len(coherence))
    return np.clip((coherence + standard_errors) / (FULL_WEIGHT_FRACTION * best), 0, 1).round(3)
