"""The topomap (Kim et al. 2001): lay all genes out in a plane, and rank by distance to the bait."""

import numpy as np

from distfish.core.tasks import Arrays, derive_seed
from distfish.core.variables import DeclaredArrays, Variable
from distfish.preparation.ranks import normalize_rows

CITATION = "Kim SK et al. (2001), Science 293:2087–2092, for the expression topomap."
NEIGHBOUR_COUNT = 20
"""The number of most correlated genes that attract each gene."""
LAYOUT = Variable("layout", "gene", "layout_axis")
"""Each gene's two coordinates in the plane."""


def derive_arrays(residuals: np.ndarray, seed: int) -> DeclaredArrays:
    """Return `LAYOUT`: 2D coordinates for the genes (rows) of `residuals`.

    They come from a force-directed layout in which each gene attracts its most correlated genes.
    """
    from distfish.analyses.ranking.layout import compute_layout, find_neighbours  # It loads Numba.

    rows = normalize_rows(residuals, "pearson")
    neighbours = find_neighbours(rows, min(NEIGHBOUR_COUNT, len(rows) - 1))
    return {LAYOUT: compute_layout(rows, neighbours, derive_seed(seed, "topomap"))}


def score_genes(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return each gene's negated distance from the bait's centroid in the genes' 2D layout."""
    layout = arrays[LAYOUT]
    return np.asarray(-np.linalg.norm(layout - layout[bait_indices].mean(axis=0), axis=1))
