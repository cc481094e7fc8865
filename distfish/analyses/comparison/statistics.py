"""Tests for a difference in a bait's tightness, or in a gene's correlation with the bait.

*Tightness* is the mean correlation among the bait genes. *Profiles* are unit rows, of shape
(gene_count, sample_count). *Freedom* is a number of degrees of freedom.
"""

import math
from typing import NamedTuple

import numpy as np

from distfish.core.statistics import RANK_VARIANCE, compute_empirical_p_values, compute_q_values
from distfish.core.tasks import Arrays
from distfish.core.variables import BY_EXPRESSION, RESIDUALS
from distfish.preparation.activity import compute_activity, compute_bait_signs
from distfish.preparation.matching import draw_matched_genes
from distfish.preparation.ranks import normalize_rows

RANDOM_BAIT_COUNT = 199
MAX_P_VALUE = 0.05
"""The significance level of the tests of coherence and of a difference in tightness."""
MAX_JACKKNIFE_GROUPS = 100
PARTNER_Z = 3.0
"""A gene is a partner if its mean over both sides is more than this many standard errors from 0."""
_MAX_CORRELATION = 0.9999
"""Correlations are clipped to this, so that Fisher's z is finite."""


class Estimate(NamedTuple):
    """Values with their weights. A weight is 1 / variance, and 0 where there is no value."""

    value: np.ndarray
    weight: np.ndarray

    def compute_mean(self) -> Estimate:
        """Return the weighted mean along the first axis, with the sum of the weights."""
        weight = self.weight.sum(axis=0)
        total = (self.value * self.weight).sum(axis=0)
        return Estimate(total / np.where(weight > 0, weight, 1), weight)

    @property
    def absolute_z(self) -> np.ndarray:
        """The distance of each value from 0, in standard errors."""
        return np.asarray(np.abs(self.value) * np.sqrt(self.weight))

    def compare_with(self, other: Estimate) -> np.ndarray:
        """Return the z-scores of the differences ``self.value - other.value``."""
        return np.asarray((self.value - other.value) / np.sqrt(1 / self.weight + 1 / other.weight))


def compute_two_sided_p_values(z_scores: np.ndarray) -> np.ndarray:
    """Return the p-value of each of the one-dimensional ``z_scores``, under a standard normal."""
    return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in z_scores.tolist()])


def compute_weighted_q_values(p_values: np.ndarray, is_partner: np.ndarray) -> np.ndarray:
    """Return q-values that reserve half of the false discovery rate for the bait's partners.

    ``is_partner`` marks the genes that correlate with the bait, on average over the two compared
    sides. This is Benjamini and Hochberg's adjustment with weights. It is valid because the
    weighted mean of two equal sides is independent of their difference, which ``p_values`` test.
    """
    weights = (1 + is_partner / is_partner.mean()) / 2 if is_partner.any() else 1
    return compute_q_values(p_values / weights).clip(p_values, 1)


def to_fisher_z(correlations: np.ndarray, freedom: np.ndarray) -> Estimate:
    """Return Fisher's z (arctanh) of Spearman's ``correlations``, with weights of 1 / variance.

    ``freedom`` has the degrees of freedom of each. A NaN correlation gets the weight 0.
    """
    z = np.arctanh(np.nan_to_num(correlations).clip(-_MAX_CORRELATION, _MAX_CORRELATION))
    return Estimate(z, ~np.isnan(correlations) * np.maximum(freedom - 3, 0) / RANK_VARIANCE)


def compute_tightness(profiles: np.ndarray, signs: np.ndarray) -> float:
    """Return the mean pairwise correlation of ``profiles``, each multiplied by its sign.

    ``profiles`` has a centred, unit-length row for each bait gene, and ``signs`` has 1 or −1 for
    each.
    """
    total = signs @ profiles.astype(np.float64)
    return float(total @ total - len(profiles)) / (len(profiles) * (len(profiles) - 1))


def estimate_tightness(
    profiles: np.ndarray, signs: np.ndarray, freedom: int, correlation: str = "spearman"
) -> Estimate:
    """Return the bait's tightness (mean pairwise correlation) as an intraclass Fisher's z.

    ``profiles`` has shape (bait_size, sample_count), each row is multiplied by 1 or −1 from
    ``signs``, and ``freedom`` is the tissue's degrees of freedom. The weight, 1 / variance, comes
    from a jackknife over samples: pairs of genes share their samples, so the number of pairs does
    not give the variance.
    """
    gene_count, sample_count = profiles.shape

    def compute_z(values: np.ndarray) -> float:
        """Return the intraclass Fisher's z of the signed mean correlation among ``values``.

        ``values`` is the bait's expression in all samples, or in one jackknife subset of them.
        """
        mean = min(compute_tightness(normalize_rows(values, correlation), signs), _MAX_CORRELATION)
        return math.log(max(1 + (gene_count - 1) * mean, 1 - _MAX_CORRELATION) / (1 - mean)) / 2

    group_count = min(sample_count, MAX_JACKKNIFE_GROUPS)
    groups = np.arange(sample_count) % group_count
    replicates = [compute_z(profiles[:, groups != group]) for group in range(group_count)]
    variance = (group_count - 1) * np.var(replicates) * sample_count / freedom
    return Estimate(np.array(compute_z(profiles)), np.array(1 / max(variance, 1e-12)))


def estimate_variance_inflation(profiles: np.ndarray, bait_indices: np.ndarray) -> np.ndarray:
    """Return, by gene, the factor by which non-normal values inflate its correlation's variance.

    ``profiles`` has a unit-length row for each gene. The correlation is with the signed mean of the
    rows at ``bait_indices``, as Fisher's z. The factor is at least 1, and is large for a rarely
    detected gene, whose correlation a few cells can determine.
    """
    bait = profiles[bait_indices]
    scores = compute_activity(bait, compute_bait_signs(bait)).astype(np.float32)
    ratios = []
    for block in np.array_split(profiles, 1 + profiles.size // 2**18):
        r = (block @ scores).clip(-_MAX_CORRELATION, _MAX_CORRELATION)
        influence = block * scores - r[:, None] / 2 * (block**2 + scores**2)
        ratios.append(len(scores) * (influence**2).sum(axis=1) / (1 - r**2) ** 2)
    return np.concatenate(ratios).clip(1)


def compute_coherence_p_value(arrays: Arrays, bait_indices: np.ndarray, seed: int) -> float:
    """Return the empirical p-value of the mean correlation among the genes at ``bait_indices``.

    The null distribution comes from random gene lists with matching expression levels, drawn with
    ``seed``. In every list, genes that oppose the majority are negated first.
    """
    generator = np.random.default_rng(seed)
    random_baits = draw_matched_genes(
        arrays[BY_EXPRESSION], bait_indices, RANDOM_BAIT_COUNT, generator
    )
    baits = (arrays[RESIDUALS][indices] for indices in (bait_indices, *random_baits))
    observed, *null = (compute_tightness(bait, compute_bait_signs(bait)) for bait in baits)
    return float(compute_empirical_p_values(np.array([observed]), np.array(null)).item())
