"""Test whether each gene follows the bait's activity more closely than chance allows.

The test uses no rounds, so it does not depend on how a round is solved, or on whether k-means
separated the bait in it.
"""

from typing import NamedTuple

import numpy as np

from distfish.analyses.fishing.profiles import PROFILES, SCALE, UNADJUSTED_PROFILES
from distfish.analyses.fishing.rounds import GeneSelection, RoundSetup
from distfish.analyses.fishing.sample_blocks import SampleBlock, count_donors, remove_bases
from distfish.core.statistics import compute_empirical_p_values
from distfish.core.tasks import Arrays
from distfish.preparation.activity import compute_activity, compute_bait_signs
from distfish.preparation.cells import stratify_permutation
from distfish.preparation.factors import compute_basis
from distfish.preparation.ranks import MAD_TO_STANDARD_DEVIATION

OUTLIER_Z = 4.0
"""An outlier lies this many robust standard deviations from the median of a module's score."""
MIN_OUTLIER_SHARE = 0.05
"""Ranks already bound the effect of fewer extreme samples than this share of a tissue."""
MAX_OUTLIER_SHARE = 0.15
"""More extreme samples than this share of a tissue are a condition, not a small batch."""
MODULE_SHARE = 0.15
"""The share of all genes, those closest to the bait, whose mean score can reveal a batch."""
TAIL_COUNT = 250
"""The number of largest null values from which the tail of the null is extrapolated."""
_PERMUTATIONS_PER_PRODUCT = 128


class GeneTest(NamedTuple):
    """The result of `run_gene_test`."""

    p_values: np.ndarray
    """A two-sided p-value for each gene; NaN for the bait."""
    outlier_count: int
    """The number of samples that the test left out."""
    outlier_share: float
    """The share of the variance of the bait's unranked activity that those samples carry."""
    donor_count: int
    """The number of groups of samples that the null took as independent."""


def run_gene_test(arrays: Arrays, setup: RoundSetup, permutation_count: int) -> GeneTest:
    """Return each gene's p-value for its correlation with the bait's activity, with diagnostics.

    The activity is the signed mean of the bait genes in each sample. The null distribution has the
    correlations of all candidates with `permutation_count` randomised copies of it. The factors
    that preparation removed, and outlying samples, are projected out of the real and the randomised
    activities alike, so that no p-value depends on either.
    """
    bait_profiles = arrays[PROFILES][setup.bait_indices]
    blocks = setup.get_sample_blocks(arrays)
    signs = compute_bait_signs(bait_profiles)
    is_outlier, outlier_share = _find_outliers(arrays, setup, blocks, signs)
    blocks = [_add_outliers_to_basis(block, is_outlier[block.columns]) for block in blocks]
    scores = remove_bases(compute_activity(bait_profiles, signs)[None], blocks)
    candidates = np.setdiff1d(np.arange(setup.gene_count), setup.bait_indices)

    def compute_statistics(activities: np.ndarray) -> np.ndarray:
        """Return the squared correlation of each non-bait gene with each row of `activities`.

        A row has one score per sample. The genes × rows result is flattened.
        """
        correlations = _correlate_activities(arrays, setup, PROFILES, activities, candidates)
        return np.square(correlations, out=correlations).ravel()

    generator = setup.make_generator("null")
    null = []
    for start in range(0, permutation_count, _PERMUTATIONS_PER_PRODUCT):
        count = min(_PERMUTATIONS_PER_PRODUCT, permutation_count - start)
        randomized = _randomize_activity(scores[0], blocks, count, generator)
        null.append(compute_statistics(remove_bases(randomized, blocks)))
    p_values = np.full(setup.gene_count, np.nan)
    p_values[candidates] = compute_p_values(compute_statistics(scores), np.concatenate(null))
    return GeneTest(p_values, int(is_outlier.sum()), outlier_share, count_donors(blocks))


def compute_p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return upper-tail p-values for the squared correlations `observed`, given those of `null`.

    They are empirical, except among and above the largest null values (at most `TAIL_COUNT`), where
    counting would give all strong genes one p-value. There they are extrapolated from an
    exponential fit to −log(1 − r²), which is nearly exact for normal data.
    """
    p_values = compute_empirical_p_values(observed, null)
    tail_count = min(TAIL_COUNT, len(null) // 10)
    if not tail_count:
        return p_values
    tail = _to_log_scale(np.partition(null, -tail_count - 1)[-tail_count - 1 :])
    threshold, scale = tail[0], tail[1:].mean() - tail[0]
    excess = _to_log_scale(observed) - threshold
    if scale > 0:
        tail_p_value = (tail_count + 1) / (len(null) + 1)
        p_values[excess > 0] = tail_p_value * np.exp(-excess[excess > 0] / scale)
    return p_values.clip(min=np.finfo(float).tiny)


def _to_log_scale(squared_correlations: np.ndarray) -> np.ndarray:
    """Return −log(1 − r²) for each r², capped so that it is finite."""
    logs: np.ndarray = np.log1p(-np.minimum(squared_correlations.astype(float), 1 - 1e-6))
    return -logs


def _correlate_activities(
    arrays: Arrays, setup: RoundSetup, name: str, activities: np.ndarray, indices: GeneSelection
) -> np.ndarray:
    """Correlate the genes `indices` (None for all) of `arrays[name]` with each of `activities`.

    A row of `activities` has one score per sample. The result has the shape (genes, activities).
    """
    lengths = np.linalg.norm(activities, axis=1, keepdims=True)
    quantized = np.rint(activities * (SCALE / np.where(lengths > 0, lengths, 1)))
    return setup.correlate_rows(arrays, arrays[name], quantized, indices)


def _randomize_activity(
    scores: np.ndarray, blocks: list[SampleBlock], count: int, generator: np.random.Generator
) -> np.ndarray:
    """Return `count` random null versions of the per-sample `scores`, shape (count, samples).

    `blocks` describes each tissue's columns. In bulk data, a donor's values get one random sign in
    all tissues, which preserves the dependence between tissues and the variance of each sample.
    Signs would remove the skew of single cells, so those are permuted within their samples.
    """
    signs = generator.choice([-1.0, 1.0], (count, count_donors(blocks)))
    randomized = np.zeros((count, len(scores)))
    for block in blocks:
        values = scores[block.columns]
        if block.strata is None:
            randomized[:, block.columns] = values * signs[:, block.donors]
            continue
        for row in randomized:
            order = stratify_permutation(generator.permutation(len(values)), block.strata)
            row[block.columns] = values[order]
    return randomized


def _find_outliers(
    arrays: Arrays, setup: RoundSetup, blocks: list[SampleBlock], signs: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a mask of the bulk samples with extreme expression of the bait or of similar genes.

    Also return the fraction of the variance of the bait's mean expression that is due to them. The
    genes most correlated with the bait are checked too, because their mean can reveal a weaker
    batch effect. With Spearman's correlation, a tissue's outliers are ignored if they are fewer
    than `MIN_OUTLIER_SHARE` of its samples. `blocks` describes each tissue's columns, and `signs`
    has the direction, 1 or −1, of each bait gene.
    """
    unranked = arrays[UNADJUSTED_PROFILES]
    is_outlier = np.zeros(unranked.shape[1], bool)
    bait_scores = remove_bases(compute_activity(unranked[setup.bait_indices], signs)[None], blocks)
    correlations = _correlate_activities(arrays, setup, UNADJUSTED_PROFILES, bait_scores, None)[
        :, 0
    ]
    module_size = max(1, round(MODULE_SHARE * setup.gene_count))
    module = np.argpartition(np.abs(correlations), -module_size)[-module_size:]
    module_signs = np.sign(correlations[module]).astype(np.int16)
    module_sums = (unranked[module] * module_signs[:, None]).sum(axis=0, dtype=np.int64)
    # A factor that absorbs part of a batch spreads it over all samples, so the sums count too.
    scores = np.vstack([bait_scores, remove_bases(module_sums[None], blocks), module_sums])
    min_share = MIN_OUTLIER_SHARE if setup.options.correlation == "spearman" else 0
    for block in blocks:
        if block.strata is None:
            is_extreme = _flag_extreme_columns(scores[:, block.columns])
            is_outlier[block.columns] = is_extreme & (is_extreme.mean() >= min_share)
    squares = np.square(bait_scores[0])
    return is_outlier, float(squares[is_outlier].sum() / (squares.sum() or 1))


def _flag_extreme_columns(scores: np.ndarray) -> np.ndarray:
    """Return a mask of the columns whose robust z-score exceeds `OUTLIER_Z` in any row.

    At most the fraction `MAX_OUTLIER_SHARE` is flagged, the most extreme first.
    """
    deviations = np.abs(scores - np.median(scores, axis=1, keepdims=True))
    spreads = MAD_TO_STANDARD_DEVIATION * np.median(deviations, axis=1, keepdims=True)
    z_scores = (deviations / np.where(spreads > 0, spreads, np.inf)).max(axis=0)
    top_indices = np.argsort(-z_scores, kind="stable")[: int(MAX_OUTLIER_SHARE * len(z_scores))]
    is_extreme = np.zeros(len(z_scores), bool)
    is_extreme[top_indices] = z_scores[top_indices] > OUTLIER_Z
    return is_extreme


def _add_outliers_to_basis(block: SampleBlock, is_outlier: np.ndarray) -> SampleBlock:
    """Return one tissue's `block` with an indicator of each outlying sample added to its basis.

    The basis has the directions that are projected out of per-sample scores, so the samples in the
    mask `is_outlier` then have no effect on a correlation.
    """
    if not is_outlier.any():
        return block
    indicators = np.arange(len(is_outlier))[:, None] == np.flatnonzero(is_outlier)
    return block._replace(basis=compute_basis(np.hstack([block.basis, indicators], dtype=float)))
