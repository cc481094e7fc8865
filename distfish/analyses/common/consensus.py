"""Consensus: one ranking over all tissues, from whitened correlations with the bait.

Each tissue gives each gene a *support*, a z-score. The consensus is their weighted mean, and a
tissue weighs more the better it recovers each bait gene from the others.
"""

from collections.abc import Sequence

import numpy as np

from distfish.analyses.common import recall
from distfish.analyses.common.coherence import standardise_scores
from distfish.analyses.common.derived import DerivedBuilder
from distfish.core.modality import Modality
from distfish.core.tasks import Arrays
from distfish.core.variables import WHITENED, DeclaredArrays
from distfish.options.preparation import PreparationOptions
from distfish.preparation.factors import compute_pca
from distfish.preparation.ranks import normalize_rows

SHARPNESS = 2.0
"""Favours a strong correlation with a few bait genes over a weak one with all, because pathways
have branches."""
BASE_WEIGHT = 0.5
"""The minimum weight of a tissue, because a few bait genes give a noisy estimate of its value."""
_BLOCK_SIZE = 128


def make_builder(preparation: PreparationOptions) -> DerivedBuilder:
    """Return the builder of the whitened residuals that the ranking method ``consensus`` reads.

    Whitening shrinks hidden factors (the dominant principal components) but keeps their signal, so
    ``factors="auto"`` in `preparation` is changed to remove none.
    """
    if preparation.factors == "auto":
        preparation = preparation.copy_without_factors()
    return DerivedBuilder(preparation, derive_arrays, takes_ridge=True)


def derive_arrays(residuals: np.ndarray, ridge: float = Modality.BULK.ridge) -> DeclaredArrays:
    """Return `WHITENED`: a whitened unit vector for each gene (row) of `residuals`.

    Each principal component is divided by √(its fraction of variance + `ridge`), so that none, such
    as a batch or a cell type, dominates.
    """
    rows = normalize_rows(residuals, "pearson")
    rows -= rows.mean(axis=0)
    variance_fractions, components = compute_pca(rows)
    whitening = (components / np.sqrt(variance_fractions + ridge)).astype(np.float32)
    return {WHITENED: normalize_rows(rows @ whitening, "cosine")}


def compute_supports(arrays: Arrays, baits: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return, for each of `baits` (arrays of gene indices), every gene's co-expression z-score.

    This *support* of gene i is Σ_b exp(2·r_ib) over the bait genes b, standardised over genes,
    where r is the whitened correlation in one tissue. A bait gene's correlation with itself counts
    as 0, so its support is cross-validated.
    """
    rows = arrays[WHITENED]
    gene_indices = np.concatenate([np.empty(0, int), *baits])
    bait_labels = np.repeat(np.arange(len(baits)), [len(bait) for bait in baits])
    sums = np.zeros((len(baits), len(rows)), np.float32)
    for start in range(0, len(gene_indices), _BLOCK_SIZE):
        block = gene_indices[start : start + _BLOCK_SIZE]
        terms = (SHARPNESS * rows[block]) @ rows.T
        terms[np.arange(len(block)), block] = 0
        np.exp(terms, out=terms)
        segments = np.unique(bait_labels[start : start + _BLOCK_SIZE], True, return_counts=True)
        for label, offset, count in zip(*segments, strict=True):
            sums[label] += terms[offset : offset + count].sum(axis=0)
    return [standardise_scores(bait_sums, bait_sums) for bait_sums in sums]


def score_genes(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return every gene's support: a z-score of its whitened correlations with the bait genes."""
    return compute_supports(arrays, [bait_indices])[0]


def compute_weights(bait_support: np.ndarray) -> np.ndarray:
    """Return each tissue's weight in the consensus ranking. The weights sum to 1.

    `bait_support` has, for each tissue, the bait genes' mean z-score of co-expression with the rest
    of the bait. A weight is proportional to `BASE_WEIGHT` + max(`bait_support`, 0).
    """
    weights = BASE_WEIGHT + np.maximum(bait_support, 0.0)
    return np.asarray(weights / weights.sum())


def compute_size_weights(sample_counts: np.ndarray) -> np.ndarray:
    """Return tissue weights ∝ √`sample_counts`, for a bait too small for cross-validation."""
    return np.asarray(np.sqrt(sample_counts) / np.sqrt(sample_counts).sum())


def average_support(support: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each gene's mean score over tissues, with one of `weights` for each tissue.

    `support` has z-scores of co-expression with the bait, shape (gene_count, tissue_count). NaN
    marks a gene that a tissue lacks, and counts as 0.
    """
    return np.asarray(np.where(np.isnan(support), 0, support) @ (weights / weights.sum()))


def assemble_consensus(
    support: np.ndarray,
    bait_support: np.ndarray,
    sample_counts: np.ndarray,
    excluded: np.ndarray | Sequence[int] = (),
    left_out: tuple[recall.Columns, np.ndarray] | None = None,
) -> tuple[np.ndarray, dict[str, recall.Columns]]:
    """Return each gene's consensus score, and the tables that describe the consensus.

    Parameters
    ----------
    support
        Shape (genes, tissues), with NaN where a tissue lacks a gene.
    bait_support
        The bait's mean support in each tissue. If all are NaN, `sample_counts` give the weights.
    sample_counts
        The number of samples of each tissue.
    excluded
        The indices of the genes that are not candidates. Their score is NaN.
    left_out
        The identifying columns of the bait genes, and their cross-validated support. With these,
        the tables `left_out` and `recall` are returned too.

    The table `weights` is always returned, without its column `tissue`. The scores have the
    precision of `support` and `bait_support`.
    """
    has_support = not np.isnan(bait_support).all()
    weights = compute_weights(bait_support) if has_support else compute_size_weights(sample_counts)
    scores = average_support(support, weights)
    np.put(scores, excluded, np.nan)
    tables = {"weights": {"bait_support": bait_support, "weight": weights}}
    if left_out is not None:
        tables |= recall.build_tables(*left_out, weights, scores[~np.isnan(scores)])
    return scores, tables
