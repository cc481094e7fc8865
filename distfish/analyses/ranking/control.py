"""A control that ignores the bait and ranks hub genes first (Gillis and Pavlidis 2011).

Well-studied genes tend to be hubs, so this ranking recovers part of any gene set. Only a method's
improvement over the control is due to the bait.
"""

import numpy as np

from distfish.core.tasks import Arrays
from distfish.core.variables import DeclaredArrays, Variable

CONNECTIVITY = Variable("connectivity", "gene")
"""Each gene's mean squared correlation with all genes."""


def derive_arrays(profiles: np.ndarray) -> DeclaredArrays:
    """Return `CONNECTIVITY`: each gene's mean squared correlation with all genes.

    `profiles` has a unit row for each gene. No genes × genes matrix is formed.
    """
    sums = np.einsum("ij,ij->i", profiles @ (profiles.T @ profiles), profiles)
    return {CONNECTIVITY: sums / len(profiles)}


def score_genes(arrays: Arrays, _bait_indices: np.ndarray) -> np.ndarray:
    """Return each gene's mean squared correlation with all genes, regardless of the bait."""
    return arrays[CONNECTIVITY].copy()
