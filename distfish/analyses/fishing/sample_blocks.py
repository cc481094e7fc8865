"""The tissues among the columns of the profiles, and what preparation removed from each."""

from typing import NamedTuple

import numpy as np

from distfish.analyses.fishing.profiles import UNADJUSTED_PROFILES
from distfish.core.tasks import Arrays
from distfish.core.variables import CELL_COUNT, OFFSET, STRATUM
from distfish.preparation.activity import compute_activity, compute_bait_signs
from distfish.preparation.cells import restore_sample_means
from distfish.preparation.factors import project_out


class SampleBlock(NamedTuple):
    """The samples of one tissue among the columns of the profiles."""

    columns: slice
    basis: np.ndarray
    """The orthonormal directions that preparation removed, shape (samples, dimensions)."""
    donors: np.ndarray
    """Each sample's donor index, which is the same in all blocks."""
    strata: np.ndarray | None
    """For single cells, the index of the biological sample that each column belongs to."""


def count_donors(blocks: list[SampleBlock]) -> int:
    """Return the number of distinct donors in `blocks`, each of which describes one tissue."""
    return 1 + int(max(block.donors.max() for block in blocks))


def remove_bases(activities: np.ndarray, blocks: list[SampleBlock]) -> np.ndarray:
    """Return `activities` centred in each tissue, with what preparation removed projected out.

    `activities` has a score per sample in each row, and the result has the same shape. Each of
    `blocks` gives one tissue's columns and its `basis`: the covariates and hidden factors that were
    regressed out. Columns outside all blocks become 0. The result is float64, so that the order of
    BLAS's sums does not change it once it is rounded to int16.
    """
    residuals = np.zeros(activities.shape)
    for block in blocks:
        values = activities[:, block.columns].astype(float)
        values -= values.mean(axis=1, keepdims=True)
        residuals[:, block.columns] = project_out(values, block.basis)
    return residuals


def measure_removed_share(
    arrays: Arrays, bait_indices: np.ndarray, blocks: list[SampleBlock]
) -> float:
    """Return the fraction, 0 to 1, of the variance of the bait's activity that was regressed out.

    The activity is the signed mean of the bait genes in each sample. The loss is due to hidden
    factors and, in single cells, to differences between samples. `blocks` gives each tissue's
    columns and the directions that preparation removed from them.
    """
    rows = arrays[UNADJUSTED_PROFILES][bait_indices, : blocks[-1].columns.stop].astype(np.float32)
    if OFFSET in arrays:
        layout = arrays[STRATUM], arrays[CELL_COUNT]
        rows = restore_sample_means(rows, arrays[OFFSET][bait_indices], *layout)
        rows -= rows.mean(axis=1, keepdims=True)
    scores = compute_activity(rows, compute_bait_signs(rows))
    return float(np.clip(1 - np.square(remove_bases(scores[None], blocks)).sum(), 0, 1))
