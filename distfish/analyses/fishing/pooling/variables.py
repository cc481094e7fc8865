"""The arrays that the pool's dataset has in addition to those of one tissue."""

import numpy as np

from distfish.core.variables import Variable

EDGES = Variable("edges", "tissue_boundary", kind=np.integer)
"""The first column of each tissue in the profiles, and then the total sample count."""
SQUARED_NORMS = Variable("shares", "gene", "tissue")
"""The squared length of each gene's unit profile in each tissue; 0 where the tissue lacks it."""
DONOR_INDICES = Variable("donors", "sample", kind=np.integer)
"""Each sample's donor index, which is the same in all tissues."""
BACKGROUND = Variable("background", "gene", "sketch_column", kind=np.int16)
"""A random projection of the profiles, which gives the affinities among candidates."""
PAIRS = Variable("pairs", "pair_member", "pair", kind=np.integer)
"""The gene indices of random pairs of genes."""
PAIR_PRODUCTS = Variable("pair_products", "pair", "tissue")
"""Each tissue's contribution to the correlation of each of `PAIRS`."""
BACKGROUND_PRODUCTS = Variable("background_products", "pair")
"""The correlation of each of `PAIRS` in `BACKGROUND`."""
NULL_MOMENTS = Variable("null_moments", "tissue", "moment")
"""The mean and standard deviation of the squared correlations of `PAIRS` in each tissue."""
