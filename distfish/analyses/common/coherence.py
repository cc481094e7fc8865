"""The coherence test: whether a bait's genes correlate more than random genes do.

Any bait gives a ranking, but the top genes are meaningful only if the bait is coherent. Coherence
is the sum of the whitened correlations among the bait's genes.
"""

import numpy as np
import pandas as pd

from distfish.core.limits import MAX_BAIT
from distfish.core.tasks import Arrays, derive_seed
from distfish.core.variables import BY_EXPRESSION, WHITENED, DeclaredArrays, Variable
from distfish.preparation.matching import draw_matched_genes

RANDOM_BAIT_COUNT = 199
MAX_P_VALUE = 0.05
TIER_QUANTILES = (0.75, 0.95)
"""The boundaries of the expression tiers. They are coarse, so that most genes have the same tier in
every tissue."""
SHARED_PAIR_FRACTION = 0.4
"""The approximate fraction of a random bait's gene pairs that two tissues both draw. A real bait
has the same genes in every tissue, so its covariance between tissues is larger by the inverse."""
MATCHING_ERROR = 1.0
"""The relative uncertainty of the mean correlation of expression-matched genes. Abundance alone
causes correlation, and more so in genes that are abundant in every tissue than in their matches."""
_BLOCK_SIZE = 1 << 17
TIER = Variable("tier", "gene", kind=np.integer)
"""Each gene's expression tier."""
TIER_DRAWS = [
    Variable(f"tier_{tier}", "random_bait", f"tier_{tier}_draw", kind=np.integer)
    for tier in range(len(TIER_QUANTILES) + 1)
]
"""For each tier and random bait, gene indices of that tier in random order."""


def draw_random_baits(gene_ids: np.ndarray, by_expression: np.ndarray, seed: int) -> DeclaredArrays:
    """Return one tissue's arrays from which the null baits of the coherence test are assembled.

    Genes are split into three tiers of expression. `TIER` has each gene's tier, and `TIER_DRAWS`
    has, for each tier, `RANDOM_BAIT_COUNT` random sequences of its gene indices. `by_expression`
    has the indices of `gene_ids` in ascending order of expression. A gene's sort key depends only
    on its id and `seed`, so separately built tissues draw mostly the same genes.
    """
    hashes = pd.util.hash_array(gene_ids.astype(object), categorize=False)
    generator = np.random.default_rng(derive_seed(seed, "baits"))
    multipliers = 2 * generator.integers(2**62, size=RANDOM_BAIT_COUNT).astype(np.uint64) + 1
    boundaries = [int(quantile * len(gene_ids)) for quantile in TIER_QUANTILES]
    arrays: DeclaredArrays = {TIER: np.empty(len(gene_ids), np.int8)}
    for tier, indices in enumerate(np.split(by_expression, boundaries)):
        arrays[TIER][indices] = tier
        draws = np.empty((RANDOM_BAIT_COUNT, min(len(indices), MAX_BAIT)), np.int32)
        id_hashes, low_bits = hashes[indices], indices.astype(np.uint64)
        for draw, multiplier in zip(draws, multipliers, strict=True):
            # Sorting keys whose low 20 bits are the index is several times as fast as an argsort.
            draw[:] = np.sort((id_hashes * multiplier) >> 20 << 20 | low_bits)[: len(draw)] % 2**20
        arrays[TIER_DRAWS[tier]] = draws
    return arrays


def measure_bait_coherence(
    arrays: Arrays, bait_indices: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Test whether the bait genes correlate more than random genes; return (z_scores, p_value).

    The first z-score and the p-value compare the bait with random baits that are matched for
    expression in this tissue. The other `RANDOM_BAIT_COUNT` z-scores are those of the random baits
    that all tissues share, which show how much z-scores agree between tissues by chance.
    """
    rows = arrays[WHITENED]
    generator = np.random.default_rng(seed)
    observed = _compute_coherence(rows, bait_indices[None])
    matched_baits = draw_matched_genes(
        arrays[BY_EXPRESSION], bait_indices, RANDOM_BAIT_COUNT, generator
    )
    null = _compute_coherence(rows, matched_baits)
    mean, deviation = null.mean(), null.std() or 1
    widened_deviation = np.hypot(deviation, MATCHING_ERROR * (mean - len(bait_indices)))
    null = mean + (null - mean) * widened_deviation / deviation
    tier_counts = np.bincount(arrays[TIER][bait_indices])
    draws = [arrays[TIER_DRAWS[tier]][:, :count] for tier, count in enumerate(tier_counts)]
    shared = _compute_coherence(rows, np.hstack(draws))
    z_scores = np.r_[standardise_scores(observed, null), standardise_scores(shared, shared)]
    return z_scores, _compute_p_value(observed[0], null)


def combine_z_scores(z_scores: np.ndarray, sample_counts: np.ndarray) -> tuple[float, float]:
    """Return the z-score and p-value, over all tissues, of the correlation among a bait's genes.

    `z_scores` has a row for each tissue: the bait's z-score, then those of the random baits that
    all tissues share, which give the null distribution. Tissues are weighted by √`sample_counts`.
    """
    sums = np.sqrt(sample_counts) @ z_scores
    independent_variance, variance = sample_counts.sum(), sums[1:].var() or 1
    bait_variance = independent_variance + (variance - independent_variance) / SHARED_PAIR_FRACTION
    null = sums[1:] * np.sqrt(max(1, bait_variance / variance))
    return float(standardise_scores(sums[0], null)), _compute_p_value(sums[0], null)


def standardise_scores(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `scores` as z-scores, by the mean and standard deviation of `reference`."""
    return np.asarray((scores - reference.mean()) / (reference.std() or 1))


def _compute_coherence(rows: np.ndarray, baits: np.ndarray) -> np.ndarray:
    """Return how strongly each bait's genes correlate: the squared norm of the sum of their `rows`.

    `rows` has a unit vector for each gene, so this equals the sum of the bait's correlation matrix.
    `baits` has gene indices, with shape (bait_count, bait_size).
    """
    blocks = np.array_split(baits, min(len(baits), 1 + baits.size * rows.shape[1] // _BLOCK_SIZE))
    sums = np.concatenate([rows.take(block.T, axis=0).sum(axis=0) for block in blocks])
    return np.asarray(np.einsum("ij,ij->i", sums, sums, dtype=np.float64))


def _compute_p_value(observed: float, null: np.ndarray) -> float:
    """Return the empirical upper-tail p-value of `observed` in the sample `null`."""
    return float(1 + np.sum(null >= observed)) / (1 + len(null))
