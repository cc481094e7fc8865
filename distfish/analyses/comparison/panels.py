"""The statistics of one bait set in one tissue, and in a group of tissues that share bait genes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from distfish.analyses.comparison import statistics
from distfish.analyses.comparison.builders import FORMS
from distfish.analyses.comparison.statistics import Estimate
from distfish.core.variables import RESIDUALS
from distfish.preparation.activity import compute_activity, compute_bait_signs
from distfish.preparation.ranks import normalize_rows


@dataclass(frozen=True, eq=False)
class Side:
    """One tissue of a contrast, for one bait set. Gene indices refer to the joint gene list."""

    name: str
    profiles: Mapping[str, np.ndarray]
    """By form, the float16 unit rows of the tissue's genes."""
    gene_indices: np.ndarray
    """The gene index of each row of `profiles`."""
    bait_indices: frozenset[int]
    """The gene indices of the bait genes that the tissue expresses."""
    is_coherent: bool
    freedom: int
    """The degrees of freedom: the sample count less the dimensions that preparation removed."""
    correlation: str
    """`pearson` for single cells, and otherwise `spearman`."""

    @cached_property
    def _row_index(self) -> pd.Index:
        """The lookup from a gene index to its row of `profiles`."""
        return pd.Index(self.gene_indices)

    def select_rows(self, gene_indices: Sequence[int], form: str = RESIDUALS) -> np.ndarray:
        """Return this tissue's expression of `gene_indices`, as centred, unit-length float32 rows.

        The indices refer to the gene list of all tissues, and this tissue must have those genes.
        `form` is "residuals" (hidden factors removed) or "unadjusted" (left in).
        """
        return normalize_rows(
            self.profiles[form][self._row_index.get_indexer(gene_indices)], "pearson"
        )

    def correlate_genes(self, scores: np.ndarray, gene_count: int) -> Estimate:
        """Return each gene's correlation with `scores` in this tissue, as a weighted Fisher's z.

        `scores` is a unit vector with a value for each sample. The result covers the `gene_count`
        genes of all tissues. The weight, 1 / variance, is 0 for a bait gene and for a gene that
        this tissue lacks.
        """
        rows = self.profiles[RESIDUALS].astype(np.float32)
        bait_rows = self._row_index.get_indexer(sorted(self.bait_indices))
        correlations = np.full(gene_count, np.nan)
        freedom = np.full(gene_count, self.freedom, float)
        correlations[self.gene_indices] = rows @ scores.astype(np.float32)
        correlations[self.gene_indices[bait_rows]] = np.nan
        if self.correlation == "pearson":
            freedom[self.gene_indices] /= statistics.estimate_variance_inflation(rows, bait_rows)
        return statistics.to_fisher_z(correlations, freedom)


class Panel:
    """Tissues that share bait genes, with one sign for each gene.

    Each tissue is measured once, and the other tissues are the total less that tissue. So the work
    for all contrasts of a panel is linear in its number of tissues.
    """

    def __init__(
        self, sides: Sequence[Side], bait_indices: frozenset[int], gene_count: int
    ) -> None:
        """Group the tissues `sides` for comparison on `bait_indices`, the bait genes they share.

        The indices refer to the gene list of all tissues, whose length is `gene_count`. Statistics
        are computed on first use, and cached.
        """
        self.sides = sides
        self.bait_indices = sorted(bait_indices)
        self._gene_count = gene_count
        self._tightness_terms: dict[Side, np.ndarray] = {}
        self._gene_estimates: dict[Side, Estimate] = {}

    @cached_property
    def signs(self) -> np.ndarray:
        """For each shared bait gene, −1 if it is anticorrelated with the majority, and else 1.

        The signs hold for all tissues, which are weighted by their degrees of freedom.
        """
        rows = [side.select_rows(self.bait_indices) * side.freedom**0.5 for side in self.sides]
        return compute_bait_signs(np.hstack(rows))

    def compare_tightness(self, side: Side) -> dict[str, float]:
        """Test whether the bait's mean correlation differs between `side` and the other tissues.

        Return the two means, `tightness` and `other_tightness`, and the `p_value`. Each tissue has
        its own hidden factors, and removing them can alone make a bait tighter. So the p-value is
        the larger of those with and without them, or 1 if the differences disagree in sign.
        """
        terms = self._get_tightness_terms(side)
        other_terms = self._total_tightness_terms
        if side in self.sides:
            other_terms = other_terms - terms
        tightness, estimate = _average_tightness_terms(terms)
        other_tightness, other_estimate = _average_tightness_terms(other_terms)
        z_scores = estimate.compare_with(other_estimate)
        signs = np.sign([*z_scores, tightness - other_tightness])
        p_value = statistics.compute_two_sided_p_values(z_scores).max()
        if abs(signs.sum()) != len(signs):
            p_value = 1.0
        return {"tightness": tightness, "other_tightness": other_tightness, "p_value": p_value}

    def estimate_correlations(self, side: Side) -> tuple[Estimate, Estimate]:
        """Return each gene's correlation with the bait in the tissue `side`, and in the others.

        Both are Fisher's z with weights of 1 / variance, by gene index. The second is the weighted
        mean over the panel's tissues except `side`.
        """
        estimate = self._get_gene_estimate(side)
        total = self._total_gene_estimate
        if side not in self.sides:
            return estimate, total
        weight = total.weight - estimate.weight
        weighted_sum = total.value * total.weight - estimate.value * estimate.weight
        return estimate, Estimate(weighted_sum / np.where(weight > 0, weight, 1), weight)

    def _get_tightness_terms(self, side: Side) -> np.ndarray:
        """Return the tissue `side`'s summands for averaging the bait's tightness, computed once.

        Tightness is the mean correlation among the bait genes. With f degrees of freedom, the
        vector is [f, f · tightness, f · z₁, f · z₂, f² · var(z₁), f² · var(z₂)], where z₁ and z₂
        are the tightness as Fisher's z with hidden factors removed and left in.
        """
        if side not in self._tightness_terms:
            baits = [side.select_rows(self.bait_indices, form) for form in FORMS]
            estimates = [
                statistics.estimate_tightness(bait, self.signs, side.freedom, side.correlation)
                for bait in baits
            ]
            values, weights = np.transpose(estimates)
            tightness = statistics.compute_tightness(baits[0], self.signs)
            terms = np.r_[1, tightness, values, side.freedom / weights]
            self._tightness_terms[side] = side.freedom * terms
        return self._tightness_terms[side]

    @cached_property
    def _total_tightness_terms(self) -> np.ndarray:
        """The sum, over the tissues, of their vectors for averaging the bait's mean correlation.

        Each vector has a tissue's degrees of freedom, and its estimates weighted by them.
        """
        return np.asarray(np.sum([self._get_tightness_terms(side) for side in self.sides], axis=0))

    def _get_gene_estimate(self, side: Side) -> Estimate:
        """Return each gene's correlation with the bait's signed mean in the tissue `side`.

        The result is Fisher's z with weights of 1 / variance, by gene index, and is cached.
        """
        if side not in self._gene_estimates:
            scores = compute_activity(side.select_rows(self.bait_indices), self.signs)
            self._gene_estimates[side] = side.correlate_genes(scores, self._gene_count)
        return self._gene_estimates[side]

    @cached_property
    def _total_gene_estimate(self) -> Estimate:
        """Each gene's correlation with the bait as Fisher's z: the weighted mean over tissues."""
        estimates = [self._get_gene_estimate(side) for side in self.sides]
        return Estimate(*np.stack(estimates, axis=1)).compute_mean()


def _average_tightness_terms(terms: np.ndarray) -> tuple[float, Estimate]:
    """Return the bait's tightness (mean correlation) averaged over tissues, and its Fisher's z.

    `terms` is the sum, over tissues with f degrees of freedom, of [f, f · tightness, f · z₁, f ·
    z₂, f² · var(z₁), f² · var(z₂)]. The estimate has both z: with hidden factors removed, and left
    in.
    """
    freedom, tightness = terms[:2]
    values, variances = terms[2:].reshape(2, len(FORMS))
    return tightness / freedom, Estimate(values / freedom, freedom**2 / variances)
