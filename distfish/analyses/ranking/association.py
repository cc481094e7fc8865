"""Guilt by association: a summary of each gene's |Spearman correlation| with the bait genes."""

from collections.abc import Callable

import numpy as np

from distfish.core.tasks import Arrays
from distfish.core.variables import DeclaredArrays, Variable
from distfish.preparation.ranks import compute_row_medians

RANKS = Variable("ranks", "gene", "sample")
"""Unit rows of the ranks of the residuals; for single cells, of the residuals themselves."""
SUMMARIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda values: values.mean(axis=1),
    "median": compute_row_medians,
    "max": lambda values: values.max(axis=1),
}


def derive_arrays(profiles: np.ndarray) -> DeclaredArrays:
    """Return the unit `profiles`, shape (gene_count, sample_count), as `RANKS`."""
    return {RANKS: profiles}


def score_genes(summary: str, arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return the mean, median or max (`summary`) of each gene's |correlation| with the bait."""
    return SUMMARIES[summary](np.abs(arrays[RANKS] @ arrays[RANKS][bait_indices].T))
