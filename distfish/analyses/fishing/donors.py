"""Count the donors in which a gene correlates with the bait.

The q-values treat cells as the observations, so they do not show this.
"""

import numpy as np

from distfish.analyses.fishing.profiles import PROFILES
from distfish.core.tasks import Arrays
from distfish.core.variables import DONOR
from distfish.preparation.activity import compute_activity, compute_bait_signs

COLUMNS = ("donors_tested", "holds_in_donors")
MIN_CELLS = 10
MIN_SUPPORT_Z = 1.645
"""A donor supports a gene if its cells alone show the gene's direction at a one-sided p of 0.05."""
_MAX_BLOCK_VALUES = 1 << 22


def count_support(
    arrays: Arrays, bait_indices: np.ndarray, directions: np.ndarray
) -> dict[str, np.ndarray]:
    """Count, for each gene, the single-cell donors that confirm its correlation with the bait.

    Return two arrays by column name. `donors_tested` counts the donors that have `MIN_CELLS` cells
    and in which the gene varies. `holds_in_donors` counts those whose cells alone give a
    significant correlation with the sign in `directions`, which is the gene's sign over all cells.
    """
    profiles = arrays[PROFILES]
    bait_profiles = profiles[bait_indices]
    scores = compute_activity(bait_profiles, compute_bait_signs(bait_profiles)).astype(np.float32)
    tested_counts, support_counts = np.zeros((2, len(profiles)), np.int32)
    for donor in np.setdiff1d(arrays[DONOR], [0]):
        cell_indices = np.flatnonzero(arrays[DONOR] == donor)
        if len(cell_indices) < MIN_CELLS:
            continue
        centered = scores[cell_indices] - scores[cell_indices].mean()
        threshold = np.tanh(MIN_SUPPORT_Z / np.sqrt(len(cell_indices) - 3))
        step = max(1, _MAX_BLOCK_VALUES // len(cell_indices))
        for start in range(0, len(profiles), step):
            block = slice(start, start + step)
            rows = profiles[block].take(cell_indices, axis=1).astype(np.float32)
            rows -= rows.mean(axis=1, keepdims=True)
            norms = np.linalg.norm(rows, axis=1) * np.linalg.norm(centered)
            tested_counts[block] += norms > 0
            support_counts[block] += directions[block] * (rows @ centered) > threshold * norms
    return dict(zip(COLUMNS, (tested_counts, support_counts), strict=True))
