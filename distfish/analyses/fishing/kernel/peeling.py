"""The densest subgraph of a weighted graph, by greedy peeling (Charikar 2000)."""

import numpy as np

from distfish.analyses.jit import compile_cached


@compile_cached
def find_densest_subgraph(weights: np.ndarray, min_size: int) -> tuple[np.ndarray, float]:
    """Return a mask of the densest subgraph, shape (node_count,), and its mean weighted degree.

    `weights` is symmetric, shape (node_count, node_count). The node of lowest degree is removed
    repeatedly, and the densest remainder of at least `min_size` nodes is selected. No node is
    selected if no such remainder has a positive total weight.
    """
    node_count = len(weights)
    degrees, removal_sizes = np.zeros(node_count), np.zeros(node_count, np.int64)
    for node in range(node_count):
        for other in range(node_count):
            degrees[other] += weights[node, other]
    total, best_size, best_density = degrees.sum(), 0, 0.0
    for size in range(node_count, min_size - 1, -1):
        if total / size > best_density:
            best_size, best_density = size, total / size
        lowest = 0
        for node in range(node_count):
            if degrees[node] < degrees[lowest]:
                lowest = node
        total -= 2 * degrees[lowest]
        degrees[lowest], removal_sizes[lowest] = np.inf, size
        for other in range(node_count):
            degrees[other] -= weights[lowest, other]
    return (removal_sizes <= best_size) & (best_size > 0), best_density
