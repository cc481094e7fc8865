"""How well a ranking recovers held-out genes. Genes with tied scores are recovered together.

In this module, `scores` has one row for each candidate, and `is_target` marks the held-out ones.
"""

import numpy as np
import pandas as pd

from distfish.core.tasks import Tables

RECALL_PERCENTAGES = (10, 25, 50)
"""The percentages of the held-out genes at which precision is reported."""
CURVE_LENGTHS = np.array([*range(10, 101, 10), 150, 200, 300, 500, 1000])
"""The list lengths at which curves are evaluated."""


def _count_hits(scores: np.ndarray, is_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of genes, and of held-out genes, at or above each distinct score.

    `is_target` marks the held-out genes. Both arrays start with 0, followed by a count for each
    distinct value of `scores`, in descending order.
    """
    thresholds, tie_counts = np.unique(-scores, return_counts=True)
    hits = np.searchsorted(np.sort(-scores[is_target]), thresholds, side="right")
    return np.append(0, tie_counts.cumsum()), np.append(0, hits)


def measure_recovery(scores: np.ndarray, is_target: np.ndarray) -> dict[str, float]:
    """Measure how well descending `scores` rank the held-out genes that `is_target` marks.

    Return the chance precision, average precision, AUROC, and precision at 10, 25 and 50% recall.
    Some but not all genes must be held out.
    """
    lengths, hits = _count_hits(scores, is_target)
    false_positives = lengths - hits
    precision = hits[1:] / lengths[1:]
    metrics = {
        "chance": hits[-1] / lengths[-1],
        "average_precision": precision @ np.diff(hits) / hits[-1],
        "auroc": float(np.trapezoid(hits / hits[-1], false_positives / false_positives[-1])),
    }
    for recall in RECALL_PERCENTAGES:
        index = np.argmax(100 * hits[1:] >= recall * hits[-1])
        metrics[f"precision_at_{recall}"] = precision[index]
    return metrics


def compute_curve(scores: np.ndarray, is_target: np.ndarray) -> pd.DataFrame:
    """Return a table of the held-out genes in the top k by `scores`, for k in `CURVE_LENGTHS`.

    `is_target` marks the held-out genes. Each row has their count (interpolated within tied
    scores), the count expected by chance, precision and recall.
    """
    top = CURVE_LENGTHS[: np.searchsorted(CURVE_LENGTHS, len(scores), side="right")]
    hits = np.interp(top, *_count_hits(scores, is_target))
    curve = pd.DataFrame({"top": top, "found": hits, "expected": top * is_target.mean()})
    return curve.assign(precision=hits / top, recall=hits / is_target.sum())


def build_recovery_tables(scores: pd.DataFrame, is_target: np.ndarray) -> Tables:
    """Return tables of how well each method ranks the held-out genes that `is_target` marks.

    ``recovery`` has metrics such as AUROC, and ``recovery_curve`` precision and recall by list
    length. No table is returned if all or no genes are held out. `scores` has a column for each
    method, including the baseline ``control``. Genes that a method cannot score rank last, so that
    all methods are evaluated on the same candidates.
    """
    if is_target.all() or not is_target.any():
        return {}
    filled = {name: np.nan_to_num(column, nan=-np.inf) for name, column in scores.items()}
    sizes = {"candidates": len(is_target), "held_out": is_target.sum()}
    metrics = {name: measure_recovery(values, is_target) for name, values in filled.items()}
    recovery = pd.DataFrame({"method": name, **sizes, **row} for name, row in metrics.items())
    for metric in ("average_precision", "auroc"):
        recovery[f"control_{metric}"] = metrics["control"][metric]
    curves = (compute_curve(filled[name], is_target).assign(method=name) for name in filled)
    return {"recovery": recovery, "recovery_curve": pd.concat(curves)}
