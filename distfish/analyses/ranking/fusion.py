"""ENDEAVOUR's fusion of rankings by the joint order statistic Q (Aerts et al. 2006)."""

from functools import cache

import numpy as np
from scipy import special

from distfish.analyses.jit import compile_cached
from distfish.core.errors import InputError

CITATION = "Aerts S et al. (2006), Nature Biotechnology 24:537–544, for ENDEAVOUR."
MAX_SOURCES = 120
"""Time grows with the cube of the number of sources."""
NULL_DRAW_COUNT = 10_000


def check_source_count(count: int) -> None:
    """Raise `InputError` if `count`, the number of rankings to combine, exceeds `MAX_SOURCES`."""
    if count > MAX_SOURCES:
        raise InputError(
            f"Fusion takes at most {MAX_SOURCES} tissues and rankings; got {count}.",
            "Use --method=consensus, which has no limit.",
        )


def compute_rank_ratios(scores: np.ndarray) -> np.ndarray:
    """Return each gene's rank in each column of `scores`, as a fraction; the best is the smallest.

    It is the fraction of the column's scores that are at least as high. `scores` and the result
    have shape (gene_count, source_count), with a column for each ranking. NaN stays NaN.
    """
    ratios = np.full(scores.shape, np.nan)
    for source, ratio in zip(scores.T, ratios.T, strict=True):
        is_present = ~np.isnan(source)
        negated = -source[is_present]
        ratio[is_present] = np.searchsorted(np.sort(negated), negated, side="right") / len(negated)
    return ratios


def fuse_scores(scores: np.ndarray) -> dict[str, np.ndarray]:
    """Combine several rankings into one p-value for each gene, by ENDEAVOUR's order statistic Q.

    `scores` has a row for each gene and a column for each ranking, with NaN where a ranking lacks a
    gene. Return the columns ``sources`` (the number of rankings that have the gene), ``log_q``
    (lower is better) and ``p_value``.
    """
    source_counts = np.sum(~np.isnan(scores), axis=1)
    log_q = compute_log_q(compute_rank_ratios(scores))
    p_values = np.where(source_counts > 0, _compute_p_values(log_q, source_counts), np.nan)
    return {"sources": source_counts, "log_q": log_q, "p_value": p_values}


def compute_log_q(ratios: np.ndarray) -> np.ndarray:
    """Return each gene's log Q: the log probability that random ranks are all as good as its own.

    `ratios`, shape (gene_count, source_count), has ranks as fractions of each ranking's length, and
    NaN is ignored. For ratios r_1 ≤ … ≤ r_N, Q is P(U_(i) ≤ r_i for every i), with uniform order
    statistics U. Raise `InputError` for more than `MAX_SOURCES` columns.
    """
    check_source_count(ratios.shape[1])
    return np.asarray(_compute_sorted_log_q(np.ascontiguousarray(np.sort(ratios, axis=1))))


@compile_cached
def _compute_sorted_log_q(ratios: np.ndarray) -> np.ndarray:
    """Return log Q = log P(U_(i) ≤ r_i for every i) for each row r of `ratios`.

    U are uniform order statistics. Each row has one gene's fractional ranks, and must be sorted in
    ascending order with NaN last.

    The usual recursion alternates in sign and suffers cancellation; this one only takes weighted
    means. ``probabilities[j]`` is the probability that j uniform points below the next ratio meet
    the bounds so far. Advancing to that ratio mixes these binomially, by de Casteljau's algorithm.
    """
    gene_count, source_count = ratios.shape
    log_q = np.zeros(gene_count)
    probabilities, mixed = np.empty(source_count + 1), np.empty(source_count + 1)
    for gene in range(gene_count):
        n = np.count_nonzero(~np.isnan(ratios[gene]))
        probabilities[:] = 1.0
        for i in range(n):
            probabilities[i] = 0.0
            fraction = ratios[gene, i] / (ratios[gene, i + 1] if i + 1 < n else 1.0)
            step_count = 1 + int(-n * np.log(fraction) / 500)  # One long step could underflow.
            fraction **= 1 / step_count
            for _ in range(step_count):
                mixed[:] = probabilities
                for j in range(1, n + 1):
                    for m in range(n + 1 - j):
                        mixed[m] = (1.0 - fraction) * mixed[m] + fraction * mixed[m + 1]
                    probabilities[j] = mixed[0]
                scale = probabilities[n]
                probabilities /= scale
                log_q[gene] += np.log(scale)
    return log_q


def _compute_p_values(log_q: np.ndarray, source_counts: np.ndarray) -> np.ndarray:
    """Return each gene's p-value from `log_q`, the log of the joint order statistic of its ranks.

    `source_counts` has each gene's number of ranks, which are independent and uniform under the
    null hypothesis. For more than one rank, the null distribution is a fitted gamma.
    """
    p_values = np.exp(log_q)  # Exact for one source.
    for count in np.unique(source_counts[source_counts > 1]):
        shape, scale = _fit_null_gamma(int(count))
        mask = source_counts == count
        p_values[mask] = special.gammaincc(shape, np.maximum(-log_q[mask], 0) / scale)
    return np.maximum(p_values, np.finfo(float).tiny)


@cache
def _fit_null_gamma(source_count: int) -> tuple[float, float]:
    """Return the shape and scale of a gamma distribution fitted to -log Q by its mean and variance.

    Q, the joint order statistic, is simulated for `source_count` independent uniform ranks.
    """
    generator = np.random.default_rng(source_count)
    null = -compute_log_q(1 - generator.random((NULL_DRAW_COUNT, source_count)))
    return null.mean() ** 2 / null.var(), null.var() / null.mean()
