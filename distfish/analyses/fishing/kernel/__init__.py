"""The compiled core of fishing. It is imported only where rounds run, since Numba loads slowly.

For eight sub-pools at a time, one in each SIMD lane (lanes.py), a round (capture.py) builds the
affinity matrices (affinity.py, products.py), embeds them (spectral.py, tridiagonal.py) and clusters
the embeddings (kmeans.py). In array shapes, `width` is the number of genes in a sub-pool, bait
included, padded to a multiple of four, and `LANES` is the axis of the sub-pools.
"""

from distfish.analyses.fishing.kernel.affinity import GeneTable
from distfish.analyses.fishing.kernel.capture import LastSubpool, RoundCounts, run_rounds
from distfish.analyses.fishing.kernel.products import compute_products

__all__ = ["GeneTable", "LastSubpool", "RoundCounts", "compute_products", "run_rounds"]
