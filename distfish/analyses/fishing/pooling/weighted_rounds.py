"""The setup of rounds in the pool, in which correlations with the bait weight the tissues."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from distfish.analyses.fishing.pooling import variables
from distfish.analyses.fishing.pooling.builder import SKETCH_COLUMN_COUNT
from distfish.analyses.fishing.pooling.weights import compute_tissue_weights
from distfish.analyses.fishing.profiles import SCALE, compute_correlations
from distfish.analyses.fishing.rounds import GeneSelection, RoundSetup
from distfish.analyses.fishing.sample_blocks import SampleBlock
from distfish.core.tasks import Arrays, Plan, await_task
from distfish.core.variables import BASIS, STRATUM


@dataclass(frozen=True)
class PoolSetup(RoundSetup):
    """The setup of one bait in the pool.

    Correlations with the bait are exact, and weight the tissues. Those among candidates only
    provide a contrast to the bait, so they come from the sketch `BACKGROUND`.
    """

    cached: np.ndarray | None = None
    """The correlations of all genes with the bait, shape (genes, bait genes)."""

    @property
    def column_count(self) -> int:
        """The number of columns that the kernel reads: the samples, or their random projection."""
        return min(self.sample_count, SKETCH_COLUMN_COUNT)

    def estimate_padding_seconds(self) -> float:
        """Return the seconds to add to a task's target duration to amortise its start-up.

        It is less once the correlations with the bait are cached.
        """
        width = self.sample_count if self.cached is None else 2 * self.column_count
        return 1e-8 * self.gene_count * width

    def correlate_with_bait(self, arrays: Arrays, indices: GeneSelection = None) -> np.ndarray:
        """Return the tissue-weighted correlations of the genes `indices` with each bait gene.

        `indices` is None for all genes. The shape is (genes, bait genes). `cached` is used if set.
        """
        if self.cached is None:
            return super().correlate_with_bait(arrays, indices)
        return self.cached if indices is None else self.cached[indices]

    def cache_correlations(self) -> Plan[Self]:
        """Correlate all genes with the bait in a task, and return a copy that caches the result."""
        return replace(self, cached=(yield from await_task(self.correlate_with_bait)))

    def get_sample_blocks(self, arrays: Arrays) -> list[SampleBlock]:
        """Return each pooled tissue's column range, removed factors, donors and cells' samples."""
        return [
            SampleBlock(
                slice(start, stop),
                arrays[BASIS.for_tissue(index)],
                arrays[variables.DONOR_INDICES][start:stop],
                arrays.get(STRATUM.for_tissue(index)),
            )
            for index, (start, stop) in enumerate(pairwise(arrays[variables.EDGES]))
        ]

    def correlate_rows(
        self, arrays: Arrays, rows: np.ndarray, targets: np.ndarray, indices: GeneSelection = None
    ) -> np.ndarray:
        """Return weighted correlations of `rows[indices]` with `targets`, shape (genes, targets).

        Both have a column for each pooled sample, and `indices` is None for all genes. A sample is
        weighted by how strongly the bait is co-expressed in its tissue, or by 0 if it is outside
        `subsample`.
        """
        edges = arrays[variables.EDGES]
        weights = np.zeros(rows.shape[1])
        weights[slice(self.sample_count) if self.subsample is None else self.subsample] = 1
        widths = np.diff(edges)
        weights[: edges[-1]] *= compute_tissue_weights(arrays, self.bait_indices).repeat(widths)
        mean_weights = np.add.reduceat(weights, edges[:-1]) / widths
        squared_norms = arrays[variables.SQUARED_NORMS] @ mean_weights
        row_norms = np.sqrt(squared_norms if indices is None else squared_norms[indices])
        norms = np.outer(row_norms, np.sqrt(targets.astype(float) ** 2 @ weights) / SCALE)
        result = compute_correlations(rows, np.rint(targets * weights), indices)
        np.divide(result, norms, out=result, where=norms > 0)
        return result

    def apply_subsample(self, arrays: Arrays) -> tuple[Arrays, np.ndarray]:
        """Return `arrays` unchanged, and a mask that is True for every gene.

        In the pool, `correlate_rows` applies the subsample by giving the other samples weight 0.
        """
        return arrays, np.ones(self.gene_count, bool)

    def get_background(self, arrays: Arrays) -> tuple[np.ndarray, float]:
        """Return the profiles from which candidates are correlated with each other, and a factor.

        The profiles are a random projection of the pooled ones. Multiplied by the factor,
        tissue-weighted correlations with the bait have the same chance level as those in it.
        """
        weights = compute_tissue_weights(arrays, self.bait_indices)
        squared_norms = arrays[variables.SQUARED_NORMS] @ weights
        norms = np.sqrt(squared_norms[arrays[variables.PAIRS]].prod(axis=0))
        weighted = (arrays[variables.PAIR_PRODUCTS] @ weights)[norms > 0] / norms[norms > 0]
        sample_fraction = 1 if self.subsample is None else len(self.subsample) / self.sample_count
        factor = np.abs(arrays[variables.BACKGROUND_PRODUCTS]).mean() / np.abs(weighted).mean()
        return arrays[variables.BACKGROUND], float(factor * sample_fraction**0.5)
