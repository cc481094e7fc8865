"""Partition the cells of each sample into metacells of similar cells."""

import numpy as np

from distfish.preparation.counts import CellResiduals
from distfish.preparation.factors import compute_basis, project_out

MIN_STRATUM_SIZE = 3
"""The minimum number of cells or metacells in a sample. With the mean removed, one would be 0."""
COMPONENT_COUNT = 32
MAX_PCA_VALUES = 200_000_000
"""The maximum size, cells × genes, of the matrix from which the components are estimated."""
NOISE_MARGIN = 1.05
"""A component must exceed the noise edge by this factor. Merging along noise would amplify it."""
MAX_TREE_LEAVES = 32
"""The maximum number of metacells split from one random set of cells. A split along two modules
at once correlates them by chance, which averages out only over many independent trees."""
_KRYLOV_STEP_COUNT = 6


def compute_cell_scores(
    residuals: CellResiduals,
    gene_indices: np.ndarray,
    design: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Return the cells' scores on the principal components whose variance exceeds that of noise.

    The result has shape (cell_count, component_count), and each column has a variance of 1.
    `gene_indices` are the indices of the genes of `residuals` to use. The columns of `design`,
    shape (cell_count, regressor_count), are regressed out first. The components are fitted on a
    subsample of the cells, which `generator` draws.
    """
    cell_count = len(residuals.strata)
    subsample = np.sort(generator.permutation(cell_count)[: MAX_PCA_VALUES // len(gene_indices)])
    basis = compute_basis(design[subsample])
    rows = np.empty((len(subsample), len(gene_indices)), np.float32)
    for block_indices, values in residuals.iter_residuals(subsample, gene_indices):
        rows[np.searchsorted(subsample, block_indices)] = values
    rows -= rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    squares = np.einsum("ij,ij->j", rows, rows) - ((basis.T @ rows) ** 2).sum(axis=0)
    norms = np.sqrt(squares.clip(1e-6))
    rows /= norms
    variances, axes = compute_components(rows, basis, generator)
    degrees_of_freedom = len(subsample) - len(np.unique(residuals.strata[subsample]))
    noise_edge = (1 + np.sqrt(len(gene_indices) / degrees_of_freedom)) ** 2
    is_significant = variances > NOISE_MARGIN * noise_edge
    if not is_significant.any():
        return np.zeros((cell_count, 0))
    weights = axes[:, is_significant] / norms[:, None]
    blocks = residuals.iter_residuals(np.arange(cell_count), gene_indices)
    scores = np.vstack([values @ weights for _, values in blocks])
    return np.asarray(
        compute_basis(project_out(scores.T, compute_basis(design)).T) * np.sqrt(cell_count)
    )


def compute_components(
    rows: np.ndarray, basis: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances, ascending, and axes of the top `COMPONENT_COUNT` principal components.

    `rows` has shape (cell_count, gene_count), and the orthonormal `basis` over the cells is
    regressed out. The axes are columns over the genes. A block Krylov method needs a small, fixed
    number of passes, even for components close to the noise.
    """
    space = images = np.empty((rows.shape[1], 0), np.float32)
    block = generator.standard_normal((rows.shape[1], COMPONENT_COUNT), np.float32)
    for _ in range(_KRYLOV_STEP_COUNT):
        vectors = np.linalg.qr(np.hstack([space, block]))[0][:, space.shape[1] :]
        block = (project_out((rows @ vectors).T, basis) @ rows).T
        space, images = np.hstack([space, vectors]), np.hstack([images, block])
    variances, rotation = np.linalg.eigh(space.T @ images)
    return variances[-COMPONENT_COUNT:], space @ rotation[:, -COMPONENT_COUNT:]


def assign_metacells(
    scores: np.ndarray, strata: np.ndarray, target_count: int, generator: np.random.Generator
) -> np.ndarray:
    """Group the cells into about `target_count` metacells, and return each cell's metacell index.

    A metacell has cells of one biological sample with similar `scores`, shape (cell_count,
    component_count). If `scores` has no columns, the groups are random. `strata` has each cell's
    sample index, in ascending order.
    """
    groups: list[np.ndarray] = []
    for cells in np.split(np.arange(len(strata)), 1 + np.flatnonzero(np.diff(strata))):
        count = max(MIN_STRATUM_SIZE, round(target_count * len(cells) / len(strata)))
        chunks = np.array_split(generator.permutation(cells), count)
        for leaves in np.array_split(np.arange(count), -(-count // MAX_TREE_LEAVES)):
            members = np.concatenate([chunks[leaf] for leaf in leaves])
            groups += _split_cells(scores, members, len(leaves), generator)
    assignment = np.empty(len(strata), np.int32)
    assignment[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return assignment


def _split_cells(
    scores: np.ndarray, cell_indices: np.ndarray, group_count: int, generator: np.random.Generator
) -> list[np.ndarray]:
    """Split `cell_indices` into `group_count` groups of near-equal size by recursive bisection.

    Each split is along a random direction in which the `scores` of those cells vary.
    """
    if group_count == 1:
        return [cell_indices]
    centred = scores[cell_indices] - scores[cell_indices].mean(axis=0)
    direction = centred @ (generator.standard_normal(len(cell_indices)) @ centred)
    ordered = cell_indices[np.argsort(centred @ (direction @ centred), kind="stable")]
    left_count = group_count // 2
    split_index = len(ordered) * left_count // group_count
    left = _split_cells(scores, ordered[:split_index], left_count, generator)
    return left + _split_cells(scores, ordered[split_index:], group_count - left_count, generator)
