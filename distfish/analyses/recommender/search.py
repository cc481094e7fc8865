"""The search for one query: score the experiments, choose a threshold, and score the genes.

Throughout, ``normalised`` has shape (experiment_count, gene_count), ``query`` has gene indices, and
``variant`` is "paper" or "bioconductor".
"""

from typing import NamedTuple

import numpy as np

from distfish.analyses.recommender.kernel import scan_thresholds
from distfish.preparation.ranks import compute_row_medians

MIN_QUERY_VALUES = 5
"""An experiment has a score if this many query genes have a value there, or all of them do."""
MIN_EXPERIMENTS = 5
"""The number of experiments that must pass a threshold in the paper's variant."""
MIN_GENE_VALUES = 3
"""The values that a gene needs in the chosen experiments. The paper says only "too few"."""
PREFERRED_THRESHOLD = 2
"""Of equally good thresholds, the nearest to this is chosen: Z_E becomes significant here. A tight
query often ties at all thresholds, and the lowest would then select every experiment."""


class SearchResult(NamedTuple):
    """The scores of experiments and genes for one query, and the thresholds that were tried."""

    profile: np.ndarray
    """Ȳ_Q, for each experiment."""
    experiment_scores: np.ndarray
    """Z_E; NaN where too few query genes have a value."""
    thresholds: np.ndarray
    """The thresholds on |Z_E|, in descending order."""
    cutoffs: np.ndarray
    """The number of experiments that pass each threshold."""
    outsider_counts: np.ndarray
    """The number of non-query genes above the query's median, at each threshold."""
    best_index: int
    """The index of the chosen threshold."""
    experiment_indices: np.ndarray
    """The chosen experiments, in descending order of |Z_E|."""
    scores: np.ndarray
    """S_G, for each gene; −∞ where it has too few values."""

    def compute_z_scores(self, normalised: np.ndarray, variance: float) -> tuple[np.ndarray, ...]:
        """Return each gene's z-score, Σ Ȳ_Q Y / √(variance · Σ Ȳ_Q²), and its number of terms.

        Y is ``normalised``, shape (experiment_count, gene_count), and ``variance`` is that of its
        values. Ȳ_Q is the bait's average in an experiment (sample). The sums are over the chosen
        experiments in which the gene has a value. An undefined z-score is NaN.
        """
        counts = np.zeros(normalised.shape[1], np.int32)
        squares = np.zeros(normalised.shape[1])
        for experiment in self.experiment_indices:
            is_present = ~np.isnan(normalised[experiment])
            counts += is_present
            squares += is_present * self.profile[experiment] ** 2
        with np.errstate(invalid="ignore", divide="ignore"):
            z_scores = self.scores * counts / np.sqrt(variance * squares)
        return np.where(np.isfinite(z_scores), z_scores, np.nan), counts


def score_experiments(values: np.ndarray, variant: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the bait's average Ȳ_Q and a co-regulation score for each experiment (sample).

    ``values`` is the bait's normalised expression, shape (p, query_size). The score is √k · Ȳ_Q /
    √(V + 1/(3p²)), where k genes have a value and V is their variance; it is NaN if k is too small.
    Ȳ_Q is the mean if ``variant`` is "paper", and otherwise the median.
    """
    values = values.astype(np.float64)
    value_counts = (~np.isnan(values)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values, axis=1) / value_counts
        variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / value_counts
    profile = mean if variant == "paper" else compute_row_medians(values)
    scores = profile * np.sqrt(value_counts / (variance + 1 / (3 * len(values) ** 2)))
    scores[value_counts < min(MIN_QUERY_VALUES, values.shape[1])] = np.nan
    return profile, scores


def search_query(normalised: np.ndarray, query: np.ndarray, variant: str) -> SearchResult | None:
    """Choose the experiments (samples) in which the bait is co-regulated, and score all genes.

    ``normalised`` has shape (experiment_count, gene_count), and ``query`` has the bait's gene
    indices. The threshold on the experiments' scores is the one that leaves the fewest other genes
    above the bait's median score. The ``variant`` "paper" tries integer thresholds, and
    "bioconductor" every number of experiments. Return None if too few experiments have a score.
    """
    profile, z_scores = score_experiments(normalised[:, query], variant)
    # Single precision makes equal scores equal, whatever the order of summation.
    strength = np.abs(z_scores).astype(np.float32)
    order = np.argsort(-strength, kind="stable")
    sorted_strength = strength[order[: np.isfinite(strength).sum()]]
    is_paper = variant == "paper"
    if len(sorted_strength) < (MIN_EXPERIMENTS if is_paper else 1):
        return None
    if is_paper:
        thresholds = np.unique(np.floor(sorted_strength[MIN_EXPERIMENTS - 1 :]))[::-1]
        cutoffs = np.searchsorted(-sorted_strength, -thresholds, side="right")
        penalties = np.abs(thresholds - PREFERRED_THRESHOLD)
    else:  # Bioconductor's package also tries the experiments that have no score.
        order = order[np.isfinite(profile[order])]
        thresholds = strength[order]
        cutoffs = np.arange(1, len(order) + 1)
        penalties = np.zeros_like(thresholds)
    min_values = MIN_GENE_VALUES if is_paper else 1
    outsiders, best_index, scores = scan_thresholds(
        normalised, order, profile, cutoffs, penalties, query, min_values, not is_paper
    )
    used = order[: cutoffs[best_index]]
    return SearchResult(profile, z_scores, thresholds, cutoffs, outsiders, best_index, used, scores)


def measure_hit_list(scores: np.ndarray, query: np.ndarray) -> tuple[int, float]:
    """Return the size and precision of the shortest top list that contains half of ``query``.

    ``scores`` ranks all genes, highest first, and ``query`` has the bait's gene indices. The
    precision is the fraction of the list that is in ``query``.
    """
    min_score = np.sort(scores[query])[len(query) // 2]
    size = int(np.count_nonzero(scores >= min_score))
    return size, np.count_nonzero(scores[query] >= min_score) / size


def compute_log_likelihood_ratios(scores: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Return the log likelihood ratio of each gene's score, as a bait gene against any other gene.

    ``scores`` has NaN where a gene has none, and ``query`` has the bait's gene indices. One normal
    distribution is fitted to the bait genes in the top 10% of ``scores``, and one to all non-bait
    genes. The result is all NaN unless both groups have two different scores.
    """
    scores = scores.astype(np.float64)
    has_score = ~np.isnan(scores)
    is_query = np.isin(np.arange(len(scores)), query)
    is_top = scores >= np.quantile(scores[has_score], 0.9)
    groups = scores[is_query & is_top], scores[has_score & ~is_query]
    if any(len(group) < 2 or np.ptp(group) == 0 for group in groups):
        return np.full(len(scores), np.nan)
    query_term, null_term = (
        -np.log(group.std(ddof=1)) - (scores - group.mean()) ** 2 / (2 * group.var(ddof=1))
        for group in groups
    )
    return np.asarray(query_term - null_term)
