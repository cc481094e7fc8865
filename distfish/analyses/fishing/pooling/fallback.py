"""The fallback for an unfishable bait: the coherence test and consensus scores of ``rank``."""

import numpy as np

from distfish.analyses.common import coherence, consensus
from distfish.analyses.common.joined import JointDataset
from distfish.analyses.fishing.pooling.variables import EDGES
from distfish.core.tasks import Arrays

_MIN_BAIT_SIZE = 2
"""A tissue is used if it has this many bait genes."""


def compute_p_value(arrays: Arrays, bait_indices: np.ndarray, seeds: list[int]) -> float:
    """Return a p-value for the bait being more co-expressed than random genes, over all tissues.

    `arrays` is the pooled dataset, and `seeds` has a random seed for each of its tissues. The
    result is NaN if no tissue has two of the bait genes.
    """
    tissues = JointDataset(arrays)
    rows_by_tissue = tissues.locate_bait(bait_indices, _MIN_BAIT_SIZE)
    if not rows_by_tissue:
        return np.nan
    z_scores = np.array(tissues.measure_coherence(rows_by_tissue, seeds).z_scores)
    return coherence.combine_z_scores(z_scores, np.diff(arrays[EDGES])[list(rows_by_tissue)])[1]


def compute_scores(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return each gene's consensus score, as `rank` computes it; NaN for the bait genes.

    It is a weighted mean of the gene's co-expression with the bait, over the pooled tissues that
    have at least two bait genes.
    """
    tissues = JointDataset(arrays)
    rows_by_tissue = tissues.locate_bait(bait_indices, _MIN_BAIT_SIZE)
    support = tissues.compute_supports({"": rows_by_tissue})[""]
    sample_counts = np.diff(arrays[EDGES])[list(rows_by_tissue)]
    bait_support = np.nanmean(support[bait_indices], axis=0)
    return consensus.assemble_consensus(support, bait_support, sample_counts, bait_indices)[0]
