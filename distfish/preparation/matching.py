"""Draw random genes that match a bait set's expression levels, as its control."""

import numpy as np

MAX_BIN_COUNT = 20
"""Genes are matched within at most this many quantile bins of their mean expression."""


def draw_matched_genes(
    by_expression: np.ndarray, indices: np.ndarray, list_count: int, generator: np.random.Generator
) -> np.ndarray:
    """Return random genes matched to those at `indices`, shape (list_count, len(indices)).

    `by_expression` has all gene indices in ascending order of expression. No list has a gene twice,
    or one of `indices` unless those are over a quarter of all genes.
    """
    gene_count = len(by_expression)
    bin_count = min(MAX_BIN_COUNT, gene_count // (4 * len(indices)))
    if not bin_count:  # Too few other genes to match, so draw from all genes.
        orders = (generator.permutation(gene_count) for _ in range(list_count))
        return np.array([order[: len(indices)] for order in orders])
    is_target = np.zeros(gene_count, bool)
    is_target[indices] = True
    ranks = np.flatnonzero(is_target[by_expression])
    others = by_expression[~is_target[by_expression]]
    edges = np.arange(bin_count + 1) * gene_count // bin_count
    bins = np.searchsorted(edges, ranks, side="right") - 1
    edges -= np.searchsorted(ranks, edges)
    low, high = edges[bins], edges[bins + 1]
    draws: np.ndarray = np.sort(generator.integers(low, high, (list_count, len(indices))))
    while (duplicates := np.nonzero(np.diff(draws, prepend=-1) == 0))[0].size:
        draws[duplicates] = generator.integers(low[duplicates[1]], high[duplicates[1]])
        draws.sort()
    return np.take(others, draws)
