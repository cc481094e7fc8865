"""Test whether a gene correlates with the bait more strongly in one tissue than in the others.

Two lists of discoveries differ by chance alone, so "specific" rests on a test of the gene's
correlation with the bait's activity.
"""

import math
from collections.abc import Mapping
from enum import StrEnum

import numpy as np
import pandas as pd

from distfish.core.statistics import RANK_VARIANCE, compute_q_values

MIN_BAIT_JACCARD = 0.5
"""Tissues are compared if the Jaccard index of the bait genes that they fished with reaches this.
Different parts of a pathway have different partners in any tissue."""


class Pattern(StrEnum):
    """How a discovery is spread over the tissues: the column `pattern` of the table `patterns`."""

    SHARED = "shared"
    SPECIFIC = "specific"
    UNDECIDED = "cannot tell"


def classify_patterns(
    cfr: pd.DataFrame, freedom: pd.Series, baits: Mapping[str, set[str]], fdr: float
) -> pd.DataFrame:
    """Classify each discovered gene as shared by tissues, specific to one, or undecided.

    Return a row per gene with its `pattern`, and the `p_value` and `q_value` of the difference
    between tissues. A gene is shared if several tissues discover it with the same direction. It is
    specific if only one does, its correlation there is stronger than in tissues with a similar bait
    (q ≤ `fdr`), and it is not significant with that sign in any other tissue.

    `cfr` has one bait set's scores by gene and tissue. By tissue, `freedom` is the sample count
    minus the dimensions that were regressed out, and `baits` has the bait genes that were used.
    """
    gene_indices, genes = pd.factorize(cfr["gene"], sort=True)
    tissue_indices, tissues = pd.factorize(cfr["tissue"], sort=True)

    def pivot_column(name: str, fill_value: float) -> np.ndarray:
        """Return the column `name` of `cfr` as a genes × tissues matrix, `fill_value` if absent."""
        matrix = np.full((len(genes), len(tissues)), fill_value)
        matrix[gene_indices, tissue_indices] = cfr[name]
        return matrix

    correlations = pivot_column("activity_correlation", math.nan)
    is_discovery = pivot_column("discovery", False)
    is_significant = pivot_column("q_value", math.nan) <= fdr
    z = np.arctanh(np.nan_to_num(correlations).clip(-0.9999, 0.9999))  # Fisher's transformation.
    inverse_variances = np.maximum(freedom[tissues].to_numpy() - 3, 0) / RANK_VARIANCE
    weights = np.where(np.isnan(correlations), 0, inverse_variances)
    p_value, q_value = np.full((2, len(genes)), np.nan)
    pattern = np.full(len(genes), Pattern.UNDECIDED.value, object)
    is_exclusive = is_discovery & (is_discovery.sum(axis=1, keepdims=True) == 1)
    for index in np.flatnonzero(is_exclusive.any(axis=0)):
        is_peer = np.array([_is_similar(baits[name], baits[tissues[index]]) for name in tissues])
        is_peer[index] = False
        peer_weights = weights[:, is_peer].sum(axis=1)
        tested = np.flatnonzero((peer_weights > 0) & (weights[:, index] > 0))
        peer_means = (z * weights)[tested][:, is_peer].sum(axis=1) / peer_weights[tested]
        differences = z[tested, index] - peer_means
        differences /= np.sqrt(1 / weights[tested, index] + 1 / peer_weights[tested])
        # Discoveries were selected for being high in this tissue, so all genes are adjusted for.
        p = np.array([math.erfc(abs(value) / math.sqrt(2)) for value in differences])
        q = compute_q_values(p)
        is_reported = is_exclusive[tested, index]
        p_value[tested[is_reported]], q_value[tested[is_reported]] = p[is_reported], q[is_reported]
        is_replicated = is_significant[tested] & (z[tested] * z[tested, index, None] > 0)
        is_replicated[:, index] = False
        is_stronger = (differences * z[tested, index] > 0) & (q <= fdr)
        is_specific = is_reported & is_stronger & ~is_replicated.any(axis=1)
        pattern[tested[is_specific]] = Pattern.SPECIFIC.value

    directions = pivot_column("direction", 0)
    for sign in (1, -1):
        pattern[(is_discovery & (directions == sign)).sum(axis=1) > 1] = Pattern.SHARED.value
    table = pd.DataFrame({"gene": genes, "pattern": pattern})
    return table.assign(p_value=p_value, q_value=q_value)[is_discovery.any(axis=1)]


def _is_similar(first: set[str], second: set[str]) -> bool:
    """Return whether the Jaccard index of two baits reaches `MIN_BAIT_JACCARD`."""
    return len(first & second) >= MIN_BAIT_JACCARD * len(first | second)
