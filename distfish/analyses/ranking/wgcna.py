"""WGCNA (Langfelder and Horvath 2008): unsigned modules, and membership of the bait's module."""

from itertools import combinations_with_replacement

import numpy as np

from distfish.analyses.ranking.tree_cut import UNASSIGNED, find_modules
from distfish.core.errors import InputError
from distfish.core.tasks import Arrays
from distfish.core.variables import DeclaredArrays, Variable
from distfish.preparation.factors import compute_pca
from distfish.preparation.ranks import normalize_rows

CITATION = "Langfelder P and Horvath S (2008), BMC Bioinformatics 9:559, for WGCNA."
MAX_GENES = 40_000
PAIR_BYTES = 12
"""The peak memory for each entry of a genes × genes matrix."""
_MIN_ADJACENCY = 1e-15
"""Products of smaller adjacencies would be subnormal floats, which are very slow."""
_TILE_SIZE = 1024
MODULE = Variable("module", "gene", kind=np.integer)
"""Each gene's module index, or `UNASSIGNED`."""
MEMBERSHIP = Variable("membership", "gene", "eigengene")
"""Each gene's absolute correlation with each module's eigengene (|kME|)."""


def _compute_gram_matrix(rows: np.ndarray) -> np.ndarray:
    """Return ``rows @ rows.T``, computed in tiles because one product cannot be interrupted."""
    matrix = np.empty((len(rows), len(rows)), rows.dtype)
    tiles = [slice(start, start + _TILE_SIZE) for start in range(0, len(rows), _TILE_SIZE)]
    for first, second in combinations_with_replacement(tiles, 2):
        tile = rows[first] @ rows[second].T
        matrix[first, second], matrix[second, first] = tile, tile.T
    return matrix


def compute_adjacency(rows: np.ndarray, power: float) -> np.ndarray:
    """Return |correlation|^`power` between the unit `rows`, with a zero diagonal."""
    matrix = _compute_gram_matrix(rows)
    for row in matrix:
        np.abs(row, out=row)
        row[row < _MIN_ADJACENCY ** (1 / power)] = 0
        row **= power
    np.fill_diagonal(matrix, 0)
    return matrix


def compute_topological_overlap(matrix: np.ndarray) -> np.ndarray:
    """Return the topological overlap of the adjacency `matrix` a, with a diagonal of 1.

    It is (Σ_u a_iu·a_uj + a_ij) / (min(k_i, k_j) + 1 - a_ij), where k_i = Σ_u a_iu.
    """
    connectivity = matrix.sum(axis=1)
    overlap = _compute_gram_matrix(matrix)
    for row, direct, degree in zip(overlap, matrix, connectivity, strict=True):
        row += direct
        row /= np.minimum(connectivity, degree) + 1 - direct
    np.fill_diagonal(overlap, 1)
    return overlap


def derive_arrays(residuals: np.ndarray, power: float, min_size: int) -> DeclaredArrays:
    """Find WGCNA's modules in `residuals`, shape (gene_count, sample_count).

    Return `MODULE`, each gene's module index, and `MEMBERSHIP`, its absolute correlation with each
    module's first principal component. `power` is the exponent of the correlations, and `min_size`
    the minimum number of genes in a module. Raise `InputError` for more than `MAX_GENES` genes.
    """
    if len(residuals) > MAX_GENES:
        raise InputError(
            f"wgcna takes at most {MAX_GENES:,} genes; got {len(residuals):,}.",
            "Raise --min-expression, or filter the matrix.",
        )
    rows = normalize_rows(residuals, "pearson")
    modules = find_modules(compute_topological_overlap(compute_adjacency(rows, power)), min_size)
    eigengenes = np.empty((modules.max() + 1, rows.shape[1]), np.float32)
    for module, eigengene in enumerate(eigengenes):
        eigengene[:] = compute_pca(rows[modules == module])[1][:, 0]
    return {MODULE: modules, MEMBERSHIP: np.abs(rows @ eigengenes.T)}


def score_genes(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Score each gene by its membership of the module with the most bait genes, plus 1 if in it.

    Membership (|kME|) is the absolute correlation with the module's first principal component. The
    bait's mean membership breaks ties between modules, also if no bait gene is in one. All scores
    are NaN if there is no module.
    """
    modules, membership = arrays[MODULE], arrays[MEMBERSHIP]
    if not membership.size:
        return np.full(len(modules), np.nan, np.float32)
    labels = modules[bait_indices]
    bait_counts = np.bincount(labels[labels != UNASSIGNED], minlength=membership.shape[1])
    best = np.lexsort((membership[bait_indices].mean(axis=0), bait_counts))[-1]
    return np.asarray(membership[:, best] + (modules == best))
