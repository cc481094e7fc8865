"""The support of gene sets for genes in one tissue, and its test against control genes.

A gene's *level* is the quantile of its mean expression among the genes of the tissue.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from distfish.core.tasks import Arrays, derive_seed
from distfish.core.variables import MEAN, WHITENED

SHARPNESS = 4.0
"""The factor of r in exp(4·r), higher than in the consensus. On GO terms, 4 did a little better
than 2 or 6."""
MATCHED_FRACTION = 0.2
"""The fraction of the controls that form a gene's null distribution."""
MIN_MATCHED_CONTROLS = 99
KNOTS = (0, 0.25, 0.5, 0.75, 0.9, 1)
"""The knots of the linear spline that models a set's expected score as a function of the level."""
MIN_CONTROLS = 20
"""A gene set is scored only if this many controls are not its members."""
_ABSENT_LEVEL = -10.0
"""The level of a control that a tissue lacks: far from any other, so that it is matched last."""


def sample_controls(gene_ids: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return the sorted indices of ``count`` random genes of ``gene_ids``.

    The draw depends on a hash of each id, so different tissues select mostly the same genes.
    """
    key = f"{derive_seed(seed, 'controls'):016x}"
    hashes = pd.util.hash_array(gene_ids.astype(object), hash_key=key, categorize=False)
    return np.sort(np.argsort(hashes, kind="stable")[:count])


def compute_levels(arrays: Arrays) -> np.ndarray:
    """Return, for each gene, the fraction of genes that have a lower mean expression."""
    mean = arrays[MEAN]
    return (np.searchsorted(np.sort(mean), mean) / len(mean)).astype(np.float32)


def compute_support(
    arrays: Arrays, query: np.ndarray, controls: np.ndarray, gene_sets: Sequence[np.ndarray]
) -> np.ndarray:
    """Return z-scores of how strongly each query and control gene is co-expressed with each set.

    ``query`` (the genes to annotate), ``controls`` (random genes) and each of ``gene_sets`` have
    gene indices. The raw score is Σ exp(4·r) over a set's members, where r is the whitened
    correlation. It is standardised against the controls, with an adjustment for expression level.

    The result has shape (query_count + control_count, set_count). A query gene is scored against
    the set without it. A control that is a member gets NaN, as does a set that is empty or leaves
    too few controls.
    """
    profiles = arrays[WHITENED]
    targets = np.ascontiguousarray(SHARPNESS * profiles[np.r_[query, controls]].T)
    levels = compute_levels(arrays)[np.r_[query, controls]]
    basis = np.array([np.interp(levels, KNOTS, one_hot) for one_hot in np.eye(len(KNOTS))]).T
    support = np.full((len(gene_sets), targets.shape[1]), np.nan, np.float16)
    for z_scores, members in zip(support, gene_sets, strict=True):
        # The columns of `targets` that are controls outside the set.
        nulls = len(query) + np.flatnonzero(~np.isin(controls, members))
        if not len(members) or len(nulls) < MIN_CONTROLS:
            continue
        affinities = np.exp(profiles[members] @ targets)
        totals = affinities.sum(axis=0)
        scored_indices = np.r_[: len(query), nulls]
        z_scores[scored_indices] = _standardise_scores(totals, basis, nulls)[scored_indices]
        overlap = np.intersect1d(query, members, assume_unique=True, return_indices=True)
        for query_index, member_index in zip(*overlap[1:], strict=True):
            other_totals = totals - affinities[member_index]
            z_scores[query_index] = _standardise_scores(other_totals, basis, nulls)[query_index]
    return support.T


def _standardise_scores(scores: np.ndarray, basis: np.ndarray, nulls: np.ndarray) -> np.ndarray:
    """Return the residuals of ``scores`` on the spline ``basis``, over their standard deviation.

    ``basis`` has shape (gene_count, knot_count). The fit and the standard deviation use only the
    genes at the indices ``nulls``.
    """
    design = basis[nulls]
    residuals = scores - basis @ np.linalg.lstsq(design.T @ design, scores[nulls] @ design)[0]
    return np.asarray(residuals / (residuals[nulls].std() or 1))


def match_controls(
    gene_levels: np.ndarray, control_levels: np.ndarray, is_eligible: np.ndarray
) -> np.ndarray:
    """Return the indices of the eligible controls that are nearest to one gene in expression.

    Controls are random genes, and ``is_eligible`` masks those that may be chosen. A level is a
    quantile of mean expression: ``gene_levels`` has shape (tissue_count,) and ``control_levels``
    (control_count, tissue_count), with NaN where a tissue lacks the gene. Only the tissues that
    have the gene are compared. The nearest 20% are returned, or 99 if that is more.
    """
    has_gene = ~np.isnan(gene_levels)
    levels = control_levels[:, has_gene]
    count = max(MIN_MATCHED_CONTROLS, int(MATCHED_FRACTION * (~np.isnan(levels)).sum(axis=0).max()))
    differences = np.nan_to_num(levels, nan=_ABSENT_LEVEL) - gene_levels[has_gene]
    order = np.argsort((differences**2).sum(axis=1), kind="stable")
    return np.compress(is_eligible[order], order)[:count]


def compute_p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return the upper-tail empirical p-values of ``observed``, which counts as one draw.

    ``null`` has shape (control_count, *observed.shape), and its NaN values are ignored.
    """
    return np.asarray((1 + (null >= observed).sum(axis=0)) / (1 + (~np.isnan(null)).sum(axis=0)))
