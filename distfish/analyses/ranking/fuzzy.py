"""Fuzzy k-means (Gasch and Eisen 2002): a gene has a partial membership of every cluster.

Distance d is 1 − correlation. A gene's membership of a cluster is 1/d² divided by the sum of 1/d²
over all clusters.
"""

import numpy as np

from distfish.core.tasks import Arrays
from distfish.core.variables import DeclaredArrays, Variable
from distfish.preparation.factors import compute_pca
from distfish.preparation.ranks import normalize_rows

CITATION = "Gasch AP and Eisen MB (2002), Genome Biology 3:research0059, for fuzzy k-means."
CYCLE_COUNT = 3
COMPONENT_COUNT = 50
"""Each cycle starts from this many principal components, and from their negations."""
ITERATION_COUNT = 15
DUPLICATE_CORRELATION = 0.9
EXPLAINED_CORRELATION = 0.7
"""A gene that correlates this well with a centroid is excluded from later cycles."""
NEIGHBOUR_COUNT = 20
WEIGHTED_FRACTION = 0.2
"""The fraction of genes that affect the centroids: those that have the closest neighbours."""
FUZZY_MEMBERSHIP = Variable("fuzzy_membership", "gene", "fuzzy_cluster")
"""Each gene's membership of each cluster, with a sum of 1."""


def derive_arrays(residuals: np.ndarray) -> DeclaredArrays:
    """Cluster the genes (rows) of `residuals` by fuzzy k-means, and return `FUZZY_MEMBERSHIP`.

    That array has each gene's degree of membership of each cluster, with a sum of 1 for each gene.
    """
    from distfish.analyses.ranking.layout import find_neighbours  # It loads Numba.

    rows = normalize_rows(residuals, "pearson")
    neighbours = find_neighbours(rows, min(NEIGHBOUR_COUNT, len(rows) - 1))
    density = np.mean([np.einsum("ij,ij->i", rows, rows[other]) for other in neighbours.T], axis=0)
    weights = np.maximum(density - np.quantile(density, 1 - WEIGHTED_FRACTION), 0) ** 2
    centroids = np.empty((0, rows.shape[1]), np.float32)
    for _ in range(CYCLE_COUNT):
        mask = (weights > 0) & ((rows @ centroids.T).max(axis=1, initial=0) < EXPLAINED_CORRELATION)
        if mask.sum() > 1:
            new_centroids = _fit_centroids(rows[mask], weights[mask])
            centroids = _drop_duplicates(np.vstack([centroids, new_centroids]))
    return {FUZZY_MEMBERSHIP: _compute_membership(rows, centroids)}


def score_genes(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Score each gene by its membership of the fuzzy clusters in which the bait is enriched.

    A cluster's weight is the bait's mean membership minus that of all genes, or 0 if that is
    negative. All scores are NaN if there is no cluster.
    """
    membership = arrays[FUZZY_MEMBERSHIP]
    if not membership.size:
        return np.full(len(membership), np.nan)
    excess = np.maximum(membership[bait_indices].mean(axis=0) - membership.mean(axis=0), 0)
    return np.asarray(membership @ excess)


def _compute_membership(rows: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return the fuzzy membership of each of the unit `rows` in each cluster of `centroids`.

    It is proportional to 1 / (1 − correlation)². The result has shape (len(rows), len(centroids)),
    with a sum of 1 in each row.
    """
    similarity = np.maximum(1 - rows @ centroids.T, 1e-4) ** -2
    return np.asarray(similarity / similarity.sum(axis=1, keepdims=True))


def _fit_centroids(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Run fuzzy k-means on the unit `rows`, with one of `weights` each; return the unit centroids.

    The centroids start at the leading principal components and their negations. Near-duplicates are
    dropped after each iteration.
    """
    variance_fractions, components = compute_pca(rows)
    initial = components[:, variance_fractions > 1e-6][:, :COMPONENT_COUNT].T.astype(np.float32)
    centroids = np.vstack([initial, -initial])
    for _ in range(ITERATION_COUNT):
        contributions = _compute_membership(rows, centroids) ** 2 * weights[:, None]
        centroids = _drop_duplicates(normalize_rows(contributions.T @ rows, "cosine"))
    return centroids


def _drop_duplicates(centroids: np.ndarray) -> np.ndarray:
    """Return `centroids`, omitting each that correlates too highly with an earlier one."""
    is_duplicate = np.tril(centroids @ centroids.T > DUPLICATE_CORRELATION, -1).any(axis=1)
    return np.asarray(centroids[~is_duplicate])
