"""The Numba kernel that evaluates every threshold in one pass, without sorting all genes."""

import numpy as np

from distfish.analyses.jit import compile_cached, compile_inline


@compile_cached
def scan_thresholds(
    normalised: np.ndarray,
    order: np.ndarray,
    profile: np.ndarray,
    cutoffs: np.ndarray,
    penalties: np.ndarray,
    query: np.ndarray,
    min_values: int,
    is_median_by_rank: bool,
) -> tuple[np.ndarray, int, np.ndarray]:
    """Score the genes on the experiments ``order[:cutoff]``, for each of the ascending ``cutoffs``.

    ``normalised`` has shape (experiment_count, gene_count), and ``query`` has the bait's gene
    indices. A gene's score is the mean of its values times ``profile``, the bait's average by
    experiment. An outsider is a non-bait gene above the bait's median score. A bait of even size
    has two middle genes: ``is_median_by_rank`` averages their outsider counts instead of their
    scores.

    Return the outsider count at each cutoff, the index of the best cutoff, and the gene scores at
    it, which are −∞ for a gene with fewer than ``min_values`` values. The best cutoff has the
    fewest outsiders, then the lowest of ``penalties``, then the most experiments.
    """
    gene_count = normalised.shape[1]
    sums, counts = np.zeros(gene_count, np.float32), np.zeros(gene_count, np.float32)
    scores, best_scores = np.empty(gene_count, np.float32), np.empty(gene_count, np.float32)
    query_scores = np.empty(len(query), np.float32)
    outsider_counts = np.empty(len(cutoffs))
    best_index = previous_cutoff = 0
    for index, cutoff in enumerate(cutoffs):
        for experiment in order[previous_cutoff:cutoff]:
            _add_experiment(sums, counts, normalised[experiment], np.float32(profile[experiment]))
        previous_cutoff = cutoff
        _compute_means(scores, sums, counts, np.float32(min_values))

        for member_index, gene in enumerate(query):
            query_scores[member_index] = scores[gene]
        query_scores.sort()
        low, high = query_scores[(len(query) - 1) // 2], query_scores[len(query) // 2]
        if not is_median_by_rank:
            low = high = (low + high) / np.float32(2)
        count = _count_above(scores, low) - _count_above(query_scores, low)
        if low != high:
            count = (count + _count_above(scores, high) - _count_above(query_scores, high)) / 2
        outsider_counts[index] = count

        if (count, penalties[index]) <= (outsider_counts[best_index], penalties[best_index]):
            best_index = index
            scores, best_scores = best_scores, scores
    return outsider_counts, best_index, best_scores


@compile_inline
def _add_experiment(
    sums: np.ndarray, counts: np.ndarray, values: np.ndarray, weight: np.float32
) -> None:
    """Add ``weight * values`` to ``sums`` and 1 to ``counts``, for each gene that is not NaN."""
    for gene in range(len(sums)):
        value = values[gene]
        is_present = value == value
        sums[gene] += weight * (value if is_present else np.float32(0))
        counts[gene] += np.float32(is_present)


@compile_inline
def _compute_means(
    means: np.ndarray, sums: np.ndarray, counts: np.ndarray, min_count: np.float32
) -> None:
    """Set ``means`` to ``sums / counts``, or to −∞ where the count is below ``min_count``."""
    for gene in range(len(means)):
        mean = sums[gene] / counts[gene]
        means[gene] = mean if counts[gene] >= min_count else np.float32(-np.inf)


@compile_inline
def _count_above(scores: np.ndarray, threshold: np.float32) -> float:
    """Return the number of ``scores`` above ``threshold``.

    A tie counts as half, so that neither the order of genes nor a block of ties lowers the count.
    """
    doubled_count = 0
    for gene in range(len(scores)):
        doubled_count += int(scores[gene] > threshold) + int(scores[gene] >= threshold)
    return doubled_count / 2
