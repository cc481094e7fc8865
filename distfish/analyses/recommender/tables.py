"""Conversion of the Gene Recommender's task results to the tables that ``schemas.py`` declares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.bait_table import build_bait_table
from distfish.analyses.recommender.search import SearchResult, compute_log_likelihood_ratios
from distfish.analyses.recommender.tasks import ControlResult, QueryResult
from distfish.core.tasks import Tables, TissueInfo
from distfish.preparation.activity import compute_signs

MAX_P_VALUE = 0.05
"""The significance level of the column ``stands_out``."""
OUTLIER_PERCENTILE = 90
"""As in the paper, a query gene whose leave-one-out percentile is below this is an outlier."""
MAX_THRESHOLD_CONTROLS = 5
"""The number of random queries in the table ``thresholds``, as in the paper's Table 3."""


def build_tables(
    info: TissueInfo,
    bait_set: str,
    result: QueryResult,
    holdout_ranks: Sequence[float],
    controls: Sequence[ControlResult],
) -> Tables:
    """Return the Gene Recommender's tables, by name, for ``bait_set`` in the tissue ``info``.

    ``result`` is the search with the bait, and ``controls`` are the searches with random gene
    lists. ``holdout_ranks`` has each bait gene's rank in a search with only the other bait genes.
    """
    query = info.bait_sets[bait_set].indices
    ranking = _build_ranking(info, query, result)
    holdouts = _build_leave_one_out(info, query, holdout_ranks, controls)
    # A gene without a rank is evidence neither for nor against the query.
    means = holdouts["percentile"].fillna(50).groupby(holdouts["replicate"]).mean().to_numpy()
    summary = _summarise_search(result, means[0]) | _compare_with_controls(means)
    searches = [result.search, *(control.search for control in controls)]
    tables = {
        "ranking": ranking.reset_index(drop=True),
        "queries": pd.DataFrame([summary]).astype({"stands_out": "boolean"}),
        "bait": build_bait_table(info, bait_set),
        "experiments": _build_experiments(info, result.search),
        "experiment_histogram": _build_histogram(searches),
        "thresholds": _build_thresholds(searches[: 1 + MAX_THRESHOLD_CONTROLS]),
        "contributions": _build_contributions(info, ranking, result),
        "leave_one_out": holdouts,
    }
    if controls:
        tables["random_queries"] = pd.DataFrame(
            {"replicate": replicate} | _summarise_search(control, means[replicate])
            for replicate, control in enumerate(controls, 1)
        )
    return tables


def _build_ranking(info: TissueInfo, query: np.ndarray, result: QueryResult) -> pd.DataFrame:
    """Return the table ``ranking``, best gene first, indexed by each gene's row in the dataset.

    It has every gene's score, rank, direction, z-score and likelihood ratio in the search
    ``result``. ``query`` has the bait's gene indices.
    """
    scores = np.where(np.isfinite(result.search.scores), result.search.scores, np.nan)
    log_ratios = compute_log_likelihood_ratios(scores, query)
    order = np.argsort(-scores, kind="stable")
    with np.errstate(over="ignore"):
        ranking = info.genes.reset_index(drop=True).assign(
            method="recommender",
            score=scores.astype(np.float64),
            rank=np.argsort(order).astype(np.int32) + 1,
            direction=compute_signs(scores),
            bait=np.isin(np.arange(len(scores)), query),
            z_score=result.z_scores,
            likelihood_ratio=np.exp(log_ratios),
            experiments=result.experiment_counts,
        )
    return ranking.iloc[order]


def _summarise_search(result: QueryResult | ControlResult, percentile: float) -> dict[str, Any]:
    """Return one search's summary row, for the table ``queries`` or ``random_queries``.

    It has the chosen threshold, the number of experiments (samples) that pass it, the number of
    non-bait genes above the bait's median score, and the size and precision of the top list that
    has half of the bait. ``percentile`` is the bait genes' mean leave-one-out percentile.
    """
    hit_list_size, precision = result.hit_list
    return {
        "threshold": float(result.search.thresholds[result.search.best_index]),
        "experiments_used": len(result.search.experiment_indices),
        "outsiders": result.search.outsider_counts[result.search.best_index],
        "hit_list_size": hit_list_size,
        "precision": precision,
        "mean_percentile": percentile,
    }


def _compare_with_controls(mean_percentiles: np.ndarray) -> dict[str, Any]:
    """Return the bait's empirical p-value against random gene lists, as columns of ``queries``.

    ``mean_percentiles`` has each list's mean leave-one-out percentile, the bait's first.
    ``stands_out`` is whether p ≤ ``MAX_P_VALUE``, or None if there are too few random lists to
    reach that.

    The number of non-bait genes above the bait's median is no test statistic: with many
    experiments, a random list's genes are also at the top of its ranking.
    """
    query_count = len(mean_percentiles)
    p_value = np.mean(mean_percentiles >= mean_percentiles[0])
    return {
        "random_queries": query_count - 1,
        "p_value": p_value if query_count > 1 else np.nan,
        "stands_out": p_value <= MAX_P_VALUE if 1 / query_count <= MAX_P_VALUE else None,
    }


def _build_experiments(info: TissueInfo, search: SearchResult) -> pd.DataFrame:
    """Return a row for each experiment (sample), in descending order of absolute ``z_score``.

    ``z_score`` measures the bait's co-regulation in it, ``profile`` is the bait's average
    normalised expression, and ``used`` is whether ``search`` chose it to score the genes.
    """
    return pd.DataFrame(
        {
            "experiment": info.samples,
            "z_score": search.experiment_scores,
            "profile": search.profile,
            "used": np.isin(np.arange(len(info.samples)), search.experiment_indices),
        }
    ).sort_values("z_score", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def _build_histogram(searches: Sequence[SearchResult]) -> pd.DataFrame:
    """Return a histogram of the experiments (samples) by their rounded co-regulation score.

    The column ``query`` has the counts of the first of ``searches``, that of the bait. The column
    ``random`` has the mean counts of the others, those of random gene lists.
    """
    scores = np.rint([search.experiment_scores for search in searches])
    has_score = np.isfinite(scores)
    centres, bins, counts = np.unique(scores[has_score], return_inverse=True, return_counts=True)
    observed = np.bincount(bins[: has_score[0].sum()], minlength=len(centres))
    random = (counts - observed) / (len(searches) - 1) if len(searches) > 1 else np.nan
    return pd.DataFrame({"z_score": centres.astype(np.int64), "query": observed, "random": random})


def _build_thresholds(searches: Sequence[SearchResult]) -> pd.DataFrame:
    """Return a row for each threshold on experiment scores that each of ``searches`` tried.

    A row counts the experiments that pass and the ``outsiders`` (non-bait genes above the bait's
    median score), and marks the chosen threshold. ``replicate`` is the index in ``searches``.
    """
    tables = []
    for replicate, search in enumerate(searches):
        columns = {
            "replicate": replicate,
            "threshold": search.thresholds.astype(np.float64),
            "experiments": search.cutoffs,
            "outsiders": search.outsider_counts,
            "chosen": np.arange(len(search.cutoffs)) == search.best_index,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _build_contributions(
    info: TissueInfo, ranking: pd.DataFrame, result: QueryResult
) -> pd.DataFrame:
    """Return a row for each pair of a top-ranked gene and a top-scoring experiment (sample).

    ``value`` is the gene's normalised expression there. ``contribution``, its term in the gene's
    score, is that times the bait's average. ``ranking`` must be indexed by gene index.
    """
    used = result.search.experiment_indices[: len(result.top_values)]
    values = result.top_values.T
    gene_indices = np.repeat(result.top_indices, len(used))
    genes = ranking.loc[gene_indices, ["gene", "symbol", "rank", "bait"]]
    return genes.reset_index(drop=True).assign(
        experiment=np.tile(np.array(info.samples, object)[used], len(values)),
        value=values.ravel(),
        contribution=(values * result.search.profile[used].astype(np.float32)).ravel(),
    )


def _build_leave_one_out(
    info: TissueInfo, query: np.ndarray, ranks: Sequence[float], controls: Sequence[ControlResult]
) -> pd.DataFrame:
    """Return the rank and percentile of each gene in a search that left it out of its gene list.

    The bait (gene indices ``query``, with ``ranks``) is ``replicate`` 0, and the random gene lists
    of ``controls`` follow. A gene below ``OUTLIER_PERCENTILE`` is marked as an outlier.
    """
    index_groups = [query, *(control.holdout_indices for control in controls)]
    all_ranks = np.concatenate([ranks, *(control.holdout_ranks for control in controls)])
    percentiles = 100 * (len(info.genes) - all_ranks) / (len(info.genes) - 1)
    genes = info.genes.iloc[np.concatenate(index_groups)].reset_index(drop=True)
    return genes.assign(
        replicate=np.repeat(np.arange(len(index_groups)), [len(group) for group in index_groups]),
        rank=all_ranks,
        percentile=percentiles,
        outlier=percentiles < OUTLIER_PERCENTILE,
    )
