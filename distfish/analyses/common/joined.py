"""The consensus and the coherence test in a joint dataset, for many bait sets at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from distfish.analyses.common import coherence, consensus
from distfish.core.expression import Expression
from distfish.core.tasks import Arrays, TissueInfo, derive_seed
from distfish.core.variables import (
    BY_EXPRESSION,
    GENE_INDICES,
    JOINT_GENE,
    MEAN,
    WHITENED,
    DeclaredArrays,
    Variable,
    make_dataset,
    split_by_tissue,
)
from distfish.preparation.parts import TissueParts

type BaitRows = dict[int, np.ndarray]
"""By tissue index, the bait's row indices in each tissue that has enough of its genes."""
ROW_INDICES = Variable("row_indices", JOINT_GENE, kind=np.integer)
"""The inverse of `GENE_INDICES`: each gene's row in a tissue, or -1 if the tissue lacks it."""


def extract_part(arrays: Arrays) -> Arrays:
    """Return one tissue's whitened gene vectors and mean expression from its `arrays`.

    `ConsensusBuilder` combines these arrays of all tissues into one dataset.
    """
    return {name: arrays[name] for name in (WHITENED, MEAN)}


def build_joint_arrays(
    tissue_index: int, part: Arrays, gene_indices: np.ndarray, gene_count: int, seed: int
) -> DeclaredArrays:
    """Return one tissue's arrays for a joint dataset, which holds the arrays of all tissues.

    `part` has the tissue's whitened gene vectors, mean expression and gene ids. `gene_indices` has
    the index of each of its rows among the `gene_count` genes of all tissues. The result has the
    vectors, index maps in both directions, the genes' order by expression, and random baits drawn
    with `seed`, under names that include `tissue_index`.
    """
    order = np.argsort(part[MEAN], kind="stable")
    arrays = {WHITENED: part[WHITENED], GENE_INDICES: gene_indices, BY_EXPRESSION: order}
    arrays[ROW_INDICES] = np.full(gene_count, -1)
    arrays[ROW_INDICES][gene_indices] = np.arange(len(gene_indices))
    arrays |= coherence.draw_random_baits(part["gene"], order, seed)
    return {variable.for_tissue(tissue_index): array for variable, array in arrays.items()}


@dataclass(frozen=True)
class ConsensusBuilder:
    """Builds the joint dataset that `JointDataset` reads, from the results of `extract_part`."""

    seed: int

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Return one dataset with every tissue's whitened gene vectors, index maps and null baits.

        `expression` must be a `TissueParts`, which holds the arrays extracted from each tissue.
        """
        assert isinstance(expression, TissueParts)
        genes = expression.values.get_index("gene")
        arrays: DeclaredArrays = {}
        for index, part in enumerate(expression.parts.values()):
            arrays |= build_joint_arrays(
                index, part, genes.get_indexer(part["gene"]), len(genes), self.seed
            )
        return make_dataset(arrays, expression.values["gene"].coords, expression.attributes)


class CoherenceResults(NamedTuple):
    """The results of `coherence.measure_bait_coherence`, with one item for each tissue."""

    z_scores: list[np.ndarray]
    p_values: list[float]


class JointDataset:
    """The arrays of a joint dataset, split by tissue."""

    def __init__(self, arrays: Arrays) -> None:
        """Split `arrays`, which holds the arrays of all tissues, into a mapping for each tissue."""
        self._tissues = split_by_tissue(arrays)

    def locate_bait(self, bait_indices: np.ndarray, min_gene_count: int) -> BaitRows:
        """Return the sorted row indices of the bait genes in each tissue, by tissue index.

        `bait_indices` index the genes of all tissues. A tissue that has fewer than `min_gene_count`
        of the bait genes is omitted.
        """
        lookups = (arrays[ROW_INDICES][bait_indices] for arrays in self._tissues)
        present = (np.sort(rows[rows >= 0]) for rows in lookups)
        return {index: rows for index, rows in enumerate(present) if len(rows) >= min_gene_count}

    def measure_coherence(
        self, bait_rows: BaitRows, tissue_seeds: Sequence[int]
    ) -> CoherenceResults:
        """Test in each tissue whether the bait genes correlate more than random genes do.

        `bait_rows` has the bait's row indices by tissue index, and `tissue_seeds` a seed for every
        tissue. Return the z-scores and p-value of each tissue with at least two bait genes.
        """
        results = [
            coherence.measure_bait_coherence(self._tissues[index], rows, tissue_seeds[index])
            for index, rows in bait_rows.items()
            if len(rows) > 1
        ]
        return CoherenceResults([z for z, _ in results], [p for _, p in results])

    def compute_supports(self, baits: Mapping[str, BaitRows]) -> dict[str, np.ndarray]:
        """Return, by bait set, each gene's z-score of co-expression with the bait in each tissue.

        `baits` has each bait set's row indices by tissue index. Each array has a row for each gene,
        and a column for each tissue in ``baits[bait_set]``, with NaN where the tissue lacks the
        gene.
        """
        gene_count = len(self._tissues[0][ROW_INDICES])
        output = {
            name: np.full((len(rows), gene_count), np.nan, np.float32)
            for name, rows in baits.items()
        }
        for index, arrays in enumerate(self._tissues):
            present = {name: rows[index] for name, rows in baits.items() if index in rows}
            supports = consensus.compute_supports(arrays, list(present.values()))
            for name, support in zip(present, supports, strict=True):
                output[name][list(baits[name]).index(index), arrays[GENE_INDICES]] = support
        return {name: support.T for name, support in output.items()}


def derive_coherence_seeds(info: TissueInfo, bait_set: str, seed: int) -> list[int]:
    """Return a seed for each tissue of `info`, to draw random baits to compare with `bait_set`.

    The seeds equal those that are used when each tissue is ranked separately.
    """
    return [derive_seed(seed, tissue, bait_set, "matched") for tissue in info.attributes["tissues"]]
