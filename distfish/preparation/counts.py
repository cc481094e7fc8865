"""Convert a cell type's sparse counts to residuals, one block of cells at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

OVERDISPERSION = 100
"""θ in the negative binomial variance μ + μ² / θ."""
MAX_RESIDUAL = 4
"""The largest absolute Pearson residual."""
_BLOCK_SIZE = 128
"""The number of cells per block, small enough for their dense values to fit in the CPU cache."""


class CellResiduals:
    """Pearson residuals from the counts that each cell's depth and sample predict.

    `fetch(cell_indices)` returns a CSR matrix of cells × genes. `strata` has each cell's
    sample index, in ascending order. Unless `is_counts`, the values are logarithms, and only their
    sample's mean is subtracted.
    """

    def __init__(
        self, fetch: Callable[..., Any], gene_count: int, strata: np.ndarray, is_counts: bool
    ) -> None:
        """Read all cells once, for their depths, the genes' detection rates and sums by sample.

        `fetch(cell_indices)` returns a CSR matrix of those cells × `gene_count` genes. `strata` has
        each cell's biological sample index, in ascending order. `is_counts` is False if the values
        are logarithms.
        """
        self._fetch, self.strata, self._is_counts = fetch, strata, is_counts
        self.depths = np.ones(len(strata), np.float32)
        """Each cell's total count or, for logarithms, its number of detected genes."""
        self._sums = np.zeros((strata[-1] + 1, gene_count), np.float32)
        detection_counts = np.zeros(gene_count)
        for stratum, cell_indices in self._iter_blocks(np.arange(len(strata))):
            block = fetch(cell_indices)
            self.depths[cell_indices] = block.sum(axis=1) if is_counts else np.diff(block.indptr)
            self._sums[stratum] += np.bincount(block.indices, block.data, gene_count)
            detection_counts += np.bincount(block.indices, minlength=gene_count)
        self.detection = detection_counts / len(strata)
        self._sizes = self.depths if is_counts else np.ones_like(self.depths)
        self._totals = np.bincount(strata, self._sizes).astype(np.float32)

    def compute_means(self, gene_indices: np.ndarray) -> np.ndarray:
        """Return each gene's log2 counts per million, or its mean if the values are logarithms."""
        means = self._sums[:, gene_indices].sum(axis=0, dtype=np.float64) / self._totals.sum()
        return (np.log2(1e6 * means + 1) if self._is_counts else means).astype(np.float32)

    def compute_offsets(self, gene_indices: np.ndarray) -> np.ndarray:
        """Return the residual of each sample's mean from the cell type's, as genes × samples.

        This is the amount subtracted from a cell of mean depth when its sample's mean is removed.
        """
        sums = self._sums[:, gene_indices].T * self._sizes.mean()
        expected = sums.sum(axis=1, keepdims=True) / self._totals.sum()
        offsets = sums / self._totals - expected
        return self._standardize(offsets, expected)

    def iter_residuals(
        self, cell_indices: np.ndarray, gene_indices: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of the ascending `cell_indices`, each with its residuals.

        A residual is a value's deviation from what the cell's sample and depth predict: a Pearson
        residual for counts. They are float32, shape (block_size, len(gene_indices)).
        """
        for stratum, block_indices in self._iter_blocks(cell_indices):
            values = self._fetch(block_indices)[:, gene_indices].toarray()
            means = self._sums[stratum, gene_indices] / self._totals[stratum]
            expected = np.outer(self._sizes[block_indices], means)
            values -= expected
            yield block_indices, self._standardize(values, expected)

    def _standardize(self, differences: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Return `differences` from `expected` counts as clipped Pearson residuals.

        Both arrays are overwritten. For logarithms, `differences` is returned unchanged.
        """
        if self._is_counts:
            expected *= 1 + expected / OVERDISPERSION
            differences /= np.sqrt(np.maximum(expected, 1e-12, out=expected), out=expected)
            differences.clip(-MAX_RESIDUAL, MAX_RESIDUAL, out=differences)
        return differences

    def _iter_blocks(self, cell_indices: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Split the ascending `cell_indices` into small blocks of cells of one biological sample.

        Yield (sample index, cell indices) for each block.
        """
        boundaries = 1 + np.flatnonzero(np.diff(self.strata[cell_indices]))
        for members in np.split(cell_indices, boundaries):
            for start in range(0, len(members), _BLOCK_SIZE):
                yield self.strata[members[0]], members[start : start + _BLOCK_SIZE]
