from fractions import Fraction
from math import factorial, log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distfish.analyses.ranking import fusion
from distfish.core.errors import InputError


def compute_exact_log_q(ranks, gene_count):
    """Return log Q by the recursion of Aerts et al., in exact rational arithmetic."""
    ratios = sorted((Fraction(int(rank), gene_count) for rank in ranks), reverse=True)
    terms = [Fraction(1)]
    for k, ratio in enumerate(ratios, 1):
        terms.append(sum(-terms[k - i] * (-ratio) ** i / factorial(i) for i in range(1, k + 1)))
    q = factorial(len(ratios)) * terms[-1]
    return log(q.numerator) - log(q.denominator)


@given(st.lists(st.integers(1, 20_000), min_size=1, max_size=12), st.integers(0, 3))
def test_q_is_exact_and_skips_missing_sources(ranks, missing_count):
    ratios = np.array([[np.nan] * missing_count + ranks]) / 20_000
    assert fusion.compute_log_q(ratios)[0] == pytest.approx(
        compute_exact_log_q(ranks, 20_000), abs=1e-9
    )


@pytest.mark.parametrize("source_count", [60, fusion.MAX_SOURCES])
@pytest.mark.parametrize("max_rank", [1, 30, 20_000])
def test_q_is_accurate_for_many_sources(source_count, max_rank):
    ranks = np.random.default_rng(0).integers(1, max_rank + 1, source_count)
    assert fusion.compute_log_q(ranks[None] / 20_000)[0] == pytest.approx(
        compute_exact_log_q(ranks, 20_000)
    )


@pytest.mark.parametrize("source_count", [1, 2, 6, 60])
def test_p_values_are_uniform_under_the_null(source_count):
    p_values = fusion.fuse_scores(np.random.default_rng(99).normal(size=(20_000, source_count)))[
        "p_value"
    ]
    for level, tolerance in [(0.5, 0.05), (0.05, 0.15), (0.005, 0.35)]:
        assert (p_values <= level).mean() == pytest.approx(level, rel=tolerance)


def test_rank_ratios_count_only_the_genes_that_a_source_ranks():
    scores = np.array([[3, np.nan], [1, 5], [1, 7], [0, np.nan]])
    expected = [[1 / 4, np.nan], [3 / 4, 1], [3 / 4, 1 / 2], [1, np.nan]]
    np.testing.assert_array_equal(fusion.compute_rank_ratios(scores), expected)


def test_too_many_sources_are_rejected():
    with pytest.raises(InputError, match="at most 120"):
        fusion.compute_log_q(np.ones((1, 121)))
