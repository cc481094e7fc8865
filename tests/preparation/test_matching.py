"""Random control genes matched by expression level."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from distfish.preparation.matching import draw_matched_genes


@given(st.integers(10, 3000), st.floats(0, 1), st.integers(0, 99))
def test_matched_genes_are_distinct_and_in_the_same_expression_bin(gene_count, fraction, seed):
    generator = np.random.default_rng(seed)
    order = generator.permutation(gene_count)
    size = max(1, int(fraction**3 * gene_count))
    draws = draw_matched_genes(order, order[-size:], 30, generator)
    assert all(len(set(row)) == size for row in draws.tolist())
    bin_count = min(20, gene_count // (4 * size))
    if bin_count:
        ranks = np.argsort(order)[draws]
        bin_start = (bin_count - 1) * gene_count // bin_count
        assert bin_start <= ranks.min() <= ranks.max() < gene_count - size
