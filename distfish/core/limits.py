"""Size limits that are checked before any work. The maxima are well above real studies."""

MAX_GENES = 500_000
MAX_SAMPLES = 100_000
"""In one input, before it is split by tissue."""
MAX_TISSUE_SAMPLES = 20_000
MAX_CELLS = 5_000_000
"""In one input of single cells."""
MAX_TYPE_CELLS = 1_000_000
"""In one cell type."""
MIN_SAMPLES = 4
MIN_BAIT = 3
MAX_BAIT = 2_000
"""The genes of one bait set."""
MAX_SUBPOOL = 15_000
"""The bait genes plus the candidates of one sub-pool."""
MAX_ROUNDS = 1_000_000
