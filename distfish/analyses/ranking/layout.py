"""A force-directed layout of genes in a plane: neighbours attract, and random genes repel."""

import numpy as np

from distfish.analyses.jit import compile_cached
from distfish.preparation.factors import compute_pca

EPOCH_COUNT = 200
_BLOCK_SIZE = 512
_MAX_REPULSION = 4.0


def find_neighbours(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` other unit `rows` that correlate most with each row.

    The result has shape (gene_count, count), with the nearest neighbour first.
    """
    neighbours = np.zeros((len(rows), count), np.int32)
    best = np.full(neighbours.shape, -np.inf, np.float32)
    for top in range(0, len(rows), _BLOCK_SIZE):
        for left in range(0, top + 1, _BLOCK_SIZE):  # The matrix is symmetric.
            block = rows[top : top + _BLOCK_SIZE] @ rows[left : left + _BLOCK_SIZE].T
            _update_neighbours(block, top, left, neighbours, best)
    return neighbours


def compute_layout(rows: np.ndarray, neighbours: np.ndarray, seed: int) -> np.ndarray:
    """Return a force-directed 2D layout of the genes' unit `rows`, shape (gene_count, 2).

    The points start at the first two principal components. Each gene is attracted to the genes
    whose indices are in its row of `neighbours`, and repelled by random genes.
    """
    points: np.ndarray = rows @ compute_pca(rows)[1][:, :2].astype(np.float32)
    points *= 3 / (points.std() or 1)
    generator = np.random.default_rng(seed)
    for epoch in range(EPOCH_COUNT):
        negatives = generator.integers(len(rows), size=neighbours.shape, dtype=np.int32)
        _move_points(points, neighbours, negatives, 1 - epoch / EPOCH_COUNT)
    return points


@compile_cached
def _update_neighbours(
    block: np.ndarray, top: int, left: int, neighbours: np.ndarray, best: np.ndarray
) -> None:
    """Update each gene's list of most correlated genes, `neighbours`, in place from `block`.

    `block` is the part of the correlation matrix from row `top` and column `left`; only entries
    below the diagonal are read. `best` has the correlation for each entry of `neighbours`, in
    descending order, and is updated too.
    """
    last = best.shape[1] - 1
    thresholds = best[left : left + block.shape[1], last].copy()
    for row in range(len(block)):
        for column in range(min(block.shape[1], top + row - left)):
            value = block[row, column]
            if value <= best[top + row, last] and value <= thresholds[column]:
                continue
            for gene, other in ((top + row, left + column), (left + column, top + row)):
                rank = last
                if value > best[gene, rank]:
                    while rank and value > best[gene, rank - 1]:
                        best[gene, rank] = best[gene, rank - 1]
                        neighbours[gene, rank] = neighbours[gene, rank - 1]
                        rank -= 1
                    best[gene, rank], neighbours[gene, rank] = value, other
            thresholds[column] = best[left + column, last]


@compile_cached
def _move_points(
    points: np.ndarray, neighbours: np.ndarray, negatives: np.ndarray, step_size: float
) -> None:
    """Move the genes' 2D `points` in place, by one epoch of LargeVis (Tang et al. 2016).

    Each gene takes a gradient step towards each of its `neighbours` and away from each of its
    `negatives` (random genes). Both have gene indices, with shape (gene_count, count).
    """
    for edge in range(neighbours.shape[1]):
        for gene in range(len(points)):
            near, far = neighbours[gene, edge], negatives[gene, edge]
            x, y = points[near, 0] - points[gene, 0], points[near, 1] - points[gene, 1]
            attraction = step_size / (2 + 2 * (x * x + y * y))
            points[near, 0] -= attraction * x
            points[near, 1] -= attraction * y
            u, v = points[gene, 0] - points[far, 0], points[gene, 1] - points[far, 1]
            squared = u * u + v * v
            repulsion = step_size * min(_MAX_REPULSION, 4 / ((0.01 + squared) * (1 + squared)))
            points[gene, 0] += attraction * x + repulsion * u
            points[gene, 1] += attraction * y + repulsion * v
