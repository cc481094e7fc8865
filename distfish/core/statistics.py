"""Statistics that several analyses share."""

import numpy as np

RANK_VARIANCE = 1.06
"""Of Fisher's z for Spearman's correlation, relative to Pearson's (Fieller et al. 1957)."""


def compute_empirical_p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return, for each of ``observed``, the fraction of ``null`` that is at least as large.

    The observation counts as one more null value. Both arrays are one-dimensional.
    """
    order = np.argsort(observed)
    lower_counts = np.empty(len(observed))
    # Sorted queries are much faster.
    lower_counts[order] = np.searchsorted(np.sort(null), observed[order])
    return (1 + len(null) - lower_counts) / (1 + len(null))


def compute_q_values(p_values: np.ndarray) -> np.ndarray:
    """Return the Benjamini-Hochberg adjustment of the one-dimensional ``p_values``.

    Importing SciPy's implementation would add a second to start-up.
    """
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(
        p_values[order] * len(order) / np.arange(len(order), 0, -1)
    )
    return adjusted
