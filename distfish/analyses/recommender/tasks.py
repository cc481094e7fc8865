"""The Gene Recommender's task functions. Each returns little more than a few numbers per gene.

They read the arrays of a ``NormalisedBuilder``'s dataset, and ``query`` has gene indices.
"""

from typing import NamedTuple

import numpy as np

from distfish.analyses.recommender import MAX_CONTROL_HOLDOUTS
from distfish.analyses.recommender.normalisation import NORMALISED, VARIANCE
from distfish.analyses.recommender.options import RecommenderMethodOptions
from distfish.analyses.recommender.search import SearchResult, measure_hit_list, search_query
from distfish.core.tasks import Arrays

MAX_TOP_GENES = 50
"""The table ``contributions`` has this many of the best genes, and of the best query genes."""
MAX_TOP_EXPERIMENTS = 500
"""The table ``contributions`` has this many of the chosen experiments."""


class QueryResult(NamedTuple):
    """The search with the real query, and the statistics that need the expression values."""

    search: SearchResult
    hit_list: tuple[int, float]
    """The size and precision, from ``measure_hit_list``."""
    z_scores: np.ndarray
    """Z_G, for each gene."""
    experiment_counts: np.ndarray
    """The number of chosen experiments in which each gene has a value."""
    top_indices: np.ndarray
    """The genes of the table ``contributions``, best first."""
    top_values: np.ndarray
    """Their values in the strongest chosen experiments, shape (experiment_count, gene_count)."""


class ControlResult(NamedTuple):
    """The search with one random query."""

    search: SearchResult
    """Its ``scores`` are empty, to keep the result small."""
    hit_list: tuple[int, float]
    """The size and precision, from ``measure_hit_list``."""
    holdout_indices: np.ndarray
    """The genes that were left out in turn."""
    holdout_ranks: list[float]


def score_genes(arrays: Arrays, query: np.ndarray, variant: str) -> np.ndarray | None:
    """Return each gene's Gene Recommender score for the bait at the gene indices ``query``.

    A gene with too few values gets −∞. Return None if too few samples have values for the bait.
    ``variant`` is "paper" or "bioconductor".
    """
    search = search_query(arrays[NORMALISED], query, variant)
    return search.scores if search else None


def run_query(
    arrays: Arrays, query: np.ndarray, options: RecommenderMethodOptions
) -> QueryResult | None:
    """Run the Gene Recommender for the bait at the gene indices ``query``.

    Return the search, with each gene's z-score and the top genes' values in the best experiments
    (samples), or None if too few experiments have values for the bait.
    """
    normalised = arrays[NORMALISED]
    search = search_query(normalised, query, options.variant)
    if search is None:
        return None
    order = np.argsort(-search.scores, kind="stable")
    is_top = np.isin(order, query)
    is_top &= is_top.cumsum() <= MAX_TOP_GENES
    is_top[:MAX_TOP_GENES] = True
    values = normalised[np.ix_(search.experiment_indices[:MAX_TOP_EXPERIMENTS], order[is_top])]
    z_scores, counts = search.compute_z_scores(normalised, VARIANCE[options.normalisation])
    hit_list = measure_hit_list(search.scores, query)
    return QueryResult(search, hit_list, z_scores, counts, order[is_top], values)


def rank_holdouts(arrays: Arrays, query: np.ndarray, indices: range, variant: str) -> list[float]:
    """Return the rank of each gene of ``query[indices]`` in a search with the other query genes.

    ``query`` has the bait's gene indices, and ``variant`` is "paper" or "bioconductor". Rank 1 is
    best, tied genes share their mean rank, and a gene without a score gets NaN.
    """
    ranks = []
    for index in indices:
        scores = score_genes(arrays, np.delete(query, index), variant)
        if scores is None or scores[query[index]] == -np.inf:
            ranks.append(np.nan)
        else:
            higher_count = np.count_nonzero(scores > scores[query[index]])
            ranks.append((higher_count + np.count_nonzero(scores >= scores[query[index]]) + 1) / 2)
    return ranks


def run_controls(
    arrays: Arrays, query_size: int, seed: int, replicates: range, variant: str
) -> list[ControlResult]:
    """Run the Gene Recommender on a random list of ``query_size`` genes for each of ``replicates``.

    Each list is drawn from ``seed`` and its replicate number. Its result includes the leave-one-out
    ranks of its first few genes. A list with values in too few samples is omitted.
    """
    normalised = arrays[NORMALISED]
    controls = []
    for replicate in replicates:
        generator = np.random.default_rng([seed, replicate])
        query = generator.choice(normalised.shape[1], query_size, replace=False)
        search = search_query(normalised, query, variant)
        if search is not None:
            holdouts = query[:MAX_CONTROL_HOLDOUTS]
            ranks = rank_holdouts(arrays, query, range(len(holdouts)), variant)
            hit_list = measure_hit_list(search.scores, query)
            search = search._replace(scores=np.empty(0))
            controls.append(ControlResult(search, hit_list, holdouts, ranks))
    return controls
