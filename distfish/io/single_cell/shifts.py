"""Measure how the levels of a label shift gene expression within one cell type.

A sample effect multiplies every gene by its own factor. A cell state shifts the genes that also
covary from cell to cell, and a cell type has markers that shift far more than other genes.
"""

from typing import Any, NamedTuple

import numpy as np

from distfish.core.statistics import compute_q_values
from distfish.preparation.counts import CellResiduals
from distfish.preparation.factors import compute_basis, project_out
from distfish.preparation.metacells import MIN_STRATUM_SIZE, NOISE_MARGIN, compute_components

MAX_TESTED_GENES, MIN_TESTED_GENES = 1000, 50
MIN_DETECTION = 0.05
MIN_WITHIN_DF = 30
"""The minimum degrees of freedom (df) within the levels of a label."""
MIN_GENE_TOTAL = 50
"""The total count from which a gene's effect size enters ``marker_ratio``."""
MAX_DEPTH_R2 = 0.9
"""A label that explains more of the depth, or of the detected genes, is a QC metric."""


class Shifts(NamedTuple):
    """The effect of one label. Background genes are those that covary least within its levels."""

    shifted_gene_count: int
    """Genes with an F test at q ≤ 0.05."""
    background_z: float
    """The sign test of the background genes' F statistics against their null median."""
    background_ratio: float
    """The excess F of the median background gene, over the mean excess F of all genes."""
    scaling_z: float
    """The rank correlation of background F with expression, as a z score. A multiplicative effect
    grows with expression; that of clustering on noise does not."""
    marker_ratio: float
    """The 99th over the 75th percentile of effect sizes: 2 to 5 for normally distributed ones."""


class ShiftTester:
    """Tests labels against ``counts``, the CSR array of cells × genes of one cell type.

    ``strata`` has an integer for each cell, and only differences within a stratum are tested.
    ``is_counts`` is False if the values are logarithms.
    """

    def __init__(self, counts: Any, strata: np.ndarray, is_counts: bool) -> None:
        """Precompute residuals of the most often detected genes, to test cell annotations against.

        ``counts`` is a CSR array of cells × genes, with logarithms if ``is_counts`` is False.
        ``strata`` has each cell's sample number. Sample means and sequencing depth are regressed
        out.
        """
        self._order = np.argsort(strata, kind="stable")
        self._counts = counts[self._order]
        self._strata = np.unique(strata[self._order], return_inverse=True)[1]
        residuals = CellResiduals(
            self._counts.__getitem__, counts.shape[1], self._strata, is_counts
        )
        genes = np.argsort(-residuals.detection, kind="stable")[:MAX_TESTED_GENES]
        genes = genes[residuals.detection[genes] >= MIN_DETECTION]
        values = np.vstack(
            [block for _, block in residuals.iter_residuals(np.arange(len(strata)), genes)]
        )
        self._depths = np.log(np.column_stack([residuals.depths, np.diff(self._counts.indptr)]))
        depth_basis = compute_basis(_centre_groups(self._depths[:, :1], self._strata))
        self._values = project_out(_centre_groups(values, self._strata).T, depth_basis).T
        self._root_means = np.sqrt(self._counts[:, genes].mean(axis=0))

    def measure_shifts(self, labels: np.ndarray) -> Shifts | None:
        """Return statistics of how mean expression differs between the cell groups ``labels``.

        ``labels`` has an integer for each cell, and groups are compared by F tests within each
        sample. Return None if cells or genes are too few, or the groups only encode sequencing
        depth.
        """
        from scipy import stats

        labels = labels[self._order]
        groups = np.unique(self._strata * (labels.max() + 1) + labels, return_inverse=True)[1]
        sizes = np.bincount(groups)
        between_df = len(sizes) - self._strata[-1] - 1
        within_df = len(groups) - len(sizes)
        # A level of one or two cells only shows those cells' noise.
        is_large = sizes >= MIN_STRATUM_SIZE
        has_split_stratum = np.unique(self._strata[is_large[groups]]).size < is_large.sum()
        if not has_split_stratum or within_df < MIN_WITHIN_DF:
            return None
        depth_variance = (_centre_groups(self._depths, groups) ** 2).sum(axis=0) / within_df
        if (depth_variance < (1 - MAX_DEPTH_R2) * self._depths.var(axis=0)).any():
            return None
        centred = _centre_groups(self._values, groups)
        deviations = np.sqrt((centred**2).sum(axis=0) / within_df)
        is_variable = deviations > 1e-6
        if is_variable.sum() < MIN_TESTED_GENES:
            return None
        deviations, root_means = deviations[is_variable], self._root_means[is_variable]
        shifts = _sum_groups(self._values, groups)[:, is_variable] / np.sqrt(sizes)[:, None]
        background = _find_background(centred[:, is_variable] / deviations, within_df)
        # A module that takes a larger share of the counts lowers all other genes in proportion.
        composition = np.median((shifts / root_means)[:, background], axis=1)
        shifts -= np.outer(composition, root_means)
        f_values = ((shifts / deviations) ** 2).sum(axis=0) / between_df
        null = stats.f(between_df, within_df)
        excess = f_values[background] / null.median() - 1
        scaling = stats.spearmanr(excess, root_means[background]).statistic
        return Shifts(
            shifted_gene_count=int(np.sum(compute_q_values(null.sf(f_values)) <= 0.05)),
            background_z=np.sign(excess).sum() / np.sqrt(len(excess)),
            background_ratio=np.median(excess) / max(f_values.mean() - null.mean(), 1e-3),
            scaling_z=scaling * np.sqrt(len(excess)),
            marker_ratio=self._compute_marker_ratio(groups),
        )

    def _compute_marker_ratio(self, groups: np.ndarray) -> float:
        """Return the 99th over the 75th percentile of the genes' effect sizes between ``groups``.

        A high ratio means that a few marker genes dominate; it is infinite if it cannot be
        estimated. ``groups`` has an integer per cell for its combination of sample and annotation
        value. Use all genes with enough counts, as a rare type's markers are detected in few cells.
        """
        strata = self._strata[np.unique(groups, return_index=True)[1]]
        totals = self._counts.sum(axis=0)
        observed = _sum_groups(self._counts[:, totals >= MIN_GENE_TOTAL], groups).toarray()
        if observed.shape[1] < MIN_TESTED_GENES:
            return np.inf
        pooled = _sum_groups(observed, strata)[strata]
        expected = pooled * (observed.sum(axis=1) / pooled.sum(axis=1).clip(1))[:, None]
        chi_squares = ((observed - expected) ** 2 / expected.clip(1e-6)).sum(axis=0)
        effects = (chi_squares - (len(strata) - strata[-1] - 1)) / observed.sum(axis=0)
        typical, largest = np.quantile(effects, [0.75, 0.99])
        return float(largest / typical) if typical > 0 else np.inf


def _find_background(residuals: np.ndarray, df: int) -> np.ndarray:
    """Return the indices of the genes, at least half of them, that covary least with the others.

    These load least on the significant principal components of ``residuals``, a standardised array
    of cells × genes with ``df`` degrees of freedom.
    """
    from scipy.stats import chi2

    scaled = (residuals / np.sqrt(df)).astype(np.float32)
    empty_basis = np.empty((len(scaled), 0), np.float32)
    variances, axes = compute_components(scaled, empty_basis, np.random.default_rng(0))
    is_significant = variances > NOISE_MARGIN * (1 + np.sqrt(scaled.shape[1] / df)) ** 2
    if not is_significant.any():
        return np.arange(scaled.shape[1])
    communalities = axes[:, is_significant] ** 2 @ variances[is_significant]
    noise_limit = chi2.ppf(0.999, is_significant.sum()) / df
    return np.flatnonzero(communalities <= max(noise_limit, np.median(communalities)))


def _sum_groups(values: Any, groups: np.ndarray) -> Any:
    """Sum the rows of ``values``, dense or sparse, by their code in ``groups``: a row per group."""
    from scipy.sparse import csr_array

    rows = np.arange(len(groups))
    return csr_array((np.ones(len(groups), np.float32), (groups, rows))) @ values


def _centre_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtract from each row of ``values`` the mean of the rows with its code in ``groups``."""
    means = _sum_groups(values, groups) / np.bincount(groups)[:, None].astype(np.float32)
    return np.asarray(values - means[groups])
