"""The Gene Recommender's plans, for one query in the dataset of a ``NormalisedBuilder``."""

import numpy as np

from distfish.analyses.recommender import MAX_CONTROL_HOLDOUTS
from distfish.analyses.recommender.options import RecommenderMethodOptions
from distfish.analyses.recommender.search import MIN_EXPERIMENTS, MIN_QUERY_VALUES
from distfish.analyses.recommender.tables import build_tables
from distfish.analyses.recommender.tasks import rank_holdouts, run_controls, run_query, score_genes
from distfish.core.errors import InputError
from distfish.core.limits import MIN_BAIT
from distfish.core.tasks import Plan, Tables, Task, TissueInfo, derive_seed

_VALUES_PER_TASK = 400_000_000
"""The number of expression values that one task reads, summed over its searches."""


def plan_gene_scores(info: TissueInfo, query: np.ndarray) -> Plan[np.ndarray]:
    """Return a plan whose output is the Gene Recommender's score for each row of ``info.genes``.

    ``query`` has the bait's gene indices. A gene with too few values gets NaN. The plan runs one
    search in the paper's variant, and raises ``InputError`` if ``query`` has too few genes, all
    genes, or values in too few samples.
    """
    _check_query_size(info, query)
    results = yield [Task("scores", score_genes, (query, "paper"), 1.0)]
    if results["scores"] is None:
        raise _build_experiments_error(info, len(query), "paper")
    return np.where(np.isfinite(results["scores"]), results["scores"], np.nan)


def plan_recommendation(
    info: TissueInfo, bait_set: str, options: RecommenderMethodOptions
) -> Plan[Tables]:
    """Return a plan whose output is the Gene Recommender's tables for ``bait_set`` in one tissue.

    It ranks all genes with the whole bait, then with each bait gene left out, and with random gene
    lists as controls. It raises ``InputError`` if the bait has too few genes, all genes, or values
    in too few samples.
    """
    query = info.bait_sets[bait_set].indices
    _check_query_size(info, query)
    searches_per_control = 1 + min(len(query), MAX_CONTROL_HOLDOUTS)
    search_fraction = 1 / (1 + len(query) + searches_per_control * options.random_queries)
    results = yield [Task("query", run_query, (query, options), search_fraction)]
    query_result = results["query"]
    if query_result is None:
        raise _build_experiments_error(info, len(query), options.variant)

    searches_per_task = _VALUES_PER_TASK // (len(info.genes) * len(info.samples))
    seed = derive_seed(options.seed, info.tissue, bait_set, "random queries")
    holdout_tasks = [
        Task(batch, rank_holdouts, (query, batch, options.variant), search_fraction * len(batch))
        for batch in _split_range(len(query), searches_per_task)
    ]
    control_tasks = []
    for batch in _split_range(options.random_queries, searches_per_task // searches_per_control):
        arguments = (len(query), seed, batch, options.variant)
        fraction = search_fraction * searches_per_control * len(batch)
        control_tasks.append(Task(("control", batch), run_controls, arguments, fraction))
    results = yield holdout_tasks + control_tasks
    ranks = [rank for task in holdout_tasks for rank in results[task.key]]
    controls = [control for task in control_tasks for control in results[task.key]]
    return build_tables(info, bait_set, query_result, ranks, controls)


def _split_range(count: int, batch_size: int) -> list[range]:
    """Split ``range(count)`` into consecutive ranges of at most ``max(1, batch_size)`` items."""
    step = max(1, batch_size)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def _check_query_size(info: TissueInfo, query: np.ndarray) -> None:
    """Raise ``InputError`` if ``query`` has fewer than ``MIN_BAIT`` genes, or all genes."""
    if not MIN_BAIT <= len(query) < len(info.genes):
        raise InputError(
            f"The query has {len(query)} of the {len(info.genes)} genes of {info.tissue}. It "
            f"needs at least {MIN_BAIT}, and must leave some genes to recommend."
        )


def _build_experiments_error(info: TissueInfo, query_size: int, variant: str) -> InputError:
    """Return the error for a query that has values in too few experiments."""
    quantity = f"fewer than {MIN_EXPERIMENTS} are" if variant == "paper" else "none is"
    return InputError(
        f"Of the {len(info.samples)} experiments of {info.tissue}, {quantity} usable. An "
        f"experiment needs values for {min(MIN_QUERY_VALUES, query_size)} of the {query_size} "
        "query genes. Add experiments, or choose query genes that have fewer missing values."
    )
