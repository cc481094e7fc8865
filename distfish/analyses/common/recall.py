"""Leave-one-out recall of the bait genes, which tells users where to cut a consensus ranking.

A bait gene that is left out of the bait simulates an unknown member of the process. The fraction of
such genes in the top k therefore estimates the fraction of unknown members in the top k.
"""

from typing import Any

import numpy as np

type Columns = dict[str, Any]

LIST_LENGTHS = (10, 25, 50, 100, 200, 500, 1000)
HEADLINE_LENGTH = 100
"""The list length whose recall is reported in the table ``bait_sets``."""
COLUMNS = tuple(f"recall_at_{HEADLINE_LENGTH}{suffix}" for suffix in ("", "_low", "_high"))
"""The recall columns of the table ``bait_sets``."""
_NORMAL_QUANTILE = 1.96
OVERDISPERSION = 1.5
"""The variance of the hit count relative to a binomial. Bait genes support each other, so their
hits are correlated."""


def build_tables(
    genes: Columns, support: np.ndarray, weights: np.ndarray, candidate_scores: np.ndarray
) -> dict[str, Columns]:
    """Return the tables that show how well the ranking recovers each bait gene from the others.

    ``left_out`` has each bait gene's score and its rank among `candidate_scores`, those of the
    genes outside the bait. ``recall`` has the fraction of bait genes in the top k, for several k.

    `genes` has the bait genes' id columns. `support`, shape (bait_size, tissue_count), has their
    z-scores of co-expression with the bait, and `weights` has the tissues' weights. A bait gene is
    scored by the other n − 1 bait genes of a tissue and a candidate by all n, so `support` is
    scaled by n / (n − 1).
    """
    bait_sizes = np.isfinite(support).sum(axis=0)
    scores = np.nan_to_num(support) @ (weights * bait_sizes / (bait_sizes - 1))
    ranks = 1 + len(candidate_scores) - np.searchsorted(np.sort(candidate_scores), scores)
    order = np.argsort(ranks, kind="stable")
    columns = {**genes, "score": scores, "rank": ranks.astype(np.int32)}
    left_out = {name: column[order] for name, column in columns.items()}
    return {"left_out": left_out, "recall": build_recall_table(ranks, len(candidate_scores))}


def build_recall_table(ranks: np.ndarray, candidate_count: int) -> Columns:
    """Return the recall in the top k, for each k of `LIST_LENGTHS`, with its 95% interval.

    `ranks` has the rank of each left-out bait gene among `candidate_count` other genes. The column
    ``chance`` is the recall of a random ranking.
    """
    lengths = np.array(LIST_LENGTHS)
    hit_counts = (ranks <= lengths[:, None]).sum(axis=1)
    recall = hit_counts / len(ranks)
    low, high = _compute_wilson_interval(recall, len(ranks) / OVERDISPERSION)
    columns = {"top": lengths, "baits": len(ranks), "found": hit_counts, "recall": recall}
    chance = np.minimum(1, lengths / (candidate_count + 1))
    return columns | {"low": low, "high": high, "chance": chance}


def get_headline_recall(recall_table: Columns | None) -> dict[str, float]:
    """Return the recall in the top 100 genes and its 95% bounds, as columns of ``bait_sets``.

    `recall_table` has the recall for each list length. If it is None, the three values are NaN.
    """
    if recall_table is None:
        return dict.fromkeys(COLUMNS, np.nan)
    values = (
        recall_table[key][LIST_LENGTHS.index(HEADLINE_LENGTH)] for key in ("recall", "low", "high")
    )
    return dict(zip(COLUMNS, values, strict=True))


def _compute_wilson_interval(rate: np.ndarray, trial_count: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds of the 95% Wilson interval of each success `rate`."""
    correction = _NORMAL_QUANTILE**2 / trial_count
    margin = np.sqrt(correction * rate * (1 - rate) + correction**2 / 4)
    low, high = ((rate + correction / 2 + sign * margin) / (1 + correction) for sign in (-1, 1))
    return np.where(rate == 0, 0, low), np.where(rate == 1, 1, high)
