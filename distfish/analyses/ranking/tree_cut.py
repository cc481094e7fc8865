"""Average linkage and the dynamic hybrid tree cut (Langfelder, Zhang and Horvath 2008).

A branch of the tree is a module if it is large, its core is tight, and a gap separates that core
from the height at which the branch joins the rest. Distance is 1 - overlap throughout.
"""

from dataclasses import dataclass

import numpy as np

UNASSIGNED = -1
MAX_SCATTER = 0.82
MIN_GAP = 0.75 * (1 - MAX_SCATTER)
"""Both are fractions of the tree's range of heights, and correspond to R's ``deepSplit = 2``."""
_BLOCK_SIZE = 2048
"""The number of rows in one matrix product, which cannot be interrupted."""


@dataclass
class _Branch:
    """A subtree of `size` genes."""

    size: int
    genes: list[int]
    """In the order in which they joined. Empty once the branch has forked into modules."""


def compute_average_linkage(overlap: np.ndarray) -> np.ndarray:
    """Return SciPy's linkage matrix for the distances 1 - `overlap`, a genes × genes matrix.

    This is the nearest-neighbour chain algorithm (Müllner 2011). SciPy's function is not used
    because it is one long call that cannot be interrupted.
    """
    gene_count = len(overlap)
    distances = np.empty(overlap.shape)  # Overlaps are tiny, so 1 - overlap needs float64.
    for gene, row in enumerate(distances):
        np.subtract(1, overlap[gene], out=row, dtype=np.float64)
        row[gene] = np.inf
    sizes = np.ones(gene_count)
    penalties = np.zeros(gene_count)  # Infinite for a cluster that was merged into another.
    merges: list[tuple[int, int, float, float]] = []
    chain: list[int] = []
    while len(merges) < gene_count - 1:
        chain = chain or [int(penalties.argmin())]
        row = distances[chain[-1]] + penalties
        nearest = int(row.argmin())
        if len(chain) == 1 or row[nearest] < row[chain[-2]]:
            chain.append(nearest)
            continue
        low, high = sorted((chain.pop(), chain.pop()))
        size = sizes[low] + sizes[high]
        merges.append((low, high, distances[low, high], size))
        distances[high] = (sizes[low] * distances[low] + sizes[high] * distances[high]) / size
        sizes[high] = size
        penalties[low] = np.inf
        active = np.flatnonzero(penalties == 0)
        distances[active, high] = distances[high, active]
    return _label_nodes(sorted(merges, key=lambda merge: merge[2]))


def _label_nodes(merges: list[tuple[int, int, float, float]]) -> np.ndarray:
    """Convert `merges`, sorted by height, to a SciPy linkage matrix.

    Each merge is (gene, gene, height, size), with one representative gene for each merged cluster.
    The result has the clusters' node ids instead.
    """
    tree = np.array(merges, float)
    gene_count = len(merges) + 1
    parents = list(range(2 * gene_count - 1))

    def find_root(node: int) -> int:
        """Return the id of the cluster that now contains `node` (union-find with path halving)."""
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    for node, row in enumerate(tree, gene_count):
        row[:2] = left, right = sorted((find_root(int(row[0])), find_root(int(row[1]))))
        parents[left] = parents[right] = node
    return tree


def find_modules(overlap: np.ndarray, min_size: int) -> np.ndarray:
    """Cluster genes by average linkage and WGCNA's dynamic tree cut; return their module indices.

    `overlap` is a genes × genes similarity matrix. A module has at least `min_size` genes. A gene
    in no module gets `UNASSIGNED`.
    """
    tree = compute_average_linkage(overlap)
    floor = tree[max(round(0.05 * len(tree)), 1) - 1, 2]
    ceiling = floor + 0.99 * (tree[-1, 2] - floor)

    def is_module(branch: _Branch, height: float) -> bool:
        """Return whether the subtree `branch`, which is merged at `height`, qualifies as a module.

        It needs at least `min_size` genes, and the mean distance among the first of them to join
        must be both small and well below `height`.
        """
        if len(branch.genes) < min_size:
            return False
        scatter = _compute_core_scatter(overlap, branch.genes, min_size)
        span = ceiling - floor
        return bool(scatter < floor + MAX_SCATTER * span and height - scatter > MIN_GAP * span)

    branches = {gene: _Branch(1, [gene]) for gene in range(len(overlap))}
    modules = []
    for node, (left, right, height, _) in enumerate(tree[tree[:, 2] <= ceiling], len(overlap)):
        pair = branches.pop(int(left)), branches.pop(int(right))
        small, large = sorted(pair, key=lambda branch: branch.size)
        for part, rest in ((small, large), (large, small)):
            if part.genes and not is_module(part, height):
                if rest.genes:
                    rest.genes += part.genes
                branches[node] = _Branch(part.size + rest.size, rest.genes)
                break
        else:
            modules += [branch.genes for branch in pair if branch.genes]
            branches[node] = _Branch(small.size + large.size, [])
    modules += [branch.genes for branch in branches.values() if is_module(branch, ceiling)]
    return _assign_genes(overlap, modules, ceiling)


def _compute_core_scatter(overlap: np.ndarray, genes: list[int], min_size: int) -> float:
    """Return the mean pairwise distance, 1 - `overlap`, among the first `genes` of a subtree.

    `genes` are indices in the order in which they joined the subtree. The first b + √(len(genes) -
    b) are used, where b = `min_size` / 2 + 1 and `min_size` is the minimum size of a module.
    """
    base = min_size / 2 + 1
    core = genes[: int(base + np.sqrt(len(genes) - base))]
    distances = 1 - overlap[np.ix_(core, core)].astype(np.float64)
    return float(distances.sum() / (len(core) * (len(core) - 1)))


def _assign_genes(overlap: np.ndarray, modules: list[list[int]], ceiling: float) -> np.ndarray:
    """Return each gene's index in `modules`, which are lists of gene indices, or `UNASSIGNED`.

    A gene outside all modules joins the one with the smallest mean distance (1 - `overlap`), if
    that is below the module's diameter or `ceiling`, the height at which the tree is cut.
    """
    labels = np.full(len(overlap), UNASSIGNED)
    if not modules:
        return labels
    weights = np.zeros((len(overlap), len(modules)), np.float32)
    for label, genes in enumerate(modules):
        labels[genes] = label
        weights[genes, label] = 1 / len(genes)
    blocks = np.array_split(overlap, len(overlap) // _BLOCK_SIZE + 1)
    distances = 1 - np.vstack([block @ weights for block in blocks]).astype(np.float64)
    diameters = [distances[g, m].max() * len(g) / (len(g) - 1) for m, g in enumerate(modules)]
    nearest = distances.argmin(axis=1)
    is_near = distances.min(axis=1) < np.maximum(diameters, ceiling)[nearest]
    return np.where((labels == UNASSIGNED) & is_near, nearest, labels)
