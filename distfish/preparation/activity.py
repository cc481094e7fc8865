"""The activity of a bait set: one score per sample, which defines each gene's direction."""

import numpy as np


def compute_signs(values: np.ndarray) -> np.ndarray:
    """Return −1 where `values` is negative (opposed to the bait) and 1 elsewhere, as int8."""
    return np.where(values < 0, -1, 1).astype(np.int8)


def compute_bait_signs(profiles: np.ndarray) -> np.ndarray:
    """Return each bait gene's sign on the first principal component, shape (gene_count,).

    `profiles` are unit rows, shape (gene_count, sample_count). The majority gets 1 and the other
    genes −1; in a tie, the first gene gets 1.
    """
    profiles = profiles.astype(np.float64)
    if len(profiles) <= profiles.shape[1]:
        loadings = np.linalg.eigh(profiles @ profiles.T)[1][:, -1]
    else:
        loadings = profiles @ np.linalg.eigh(profiles.T @ profiles)[1][:, -1]
    signs = compute_signs(loadings)
    return signs if (signs.sum() or signs[0]) > 0 else -signs


def compute_activity(profiles: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Return the signed mean of `profiles`, scaled to unit length, shape (sample_count,).

    `profiles` are the bait's unit rows, shape (gene_count, sample_count), and `signs` has 1 or −1
    for each row.
    """
    total = signs @ profiles.astype(np.float64)
    return np.asarray(total / (np.linalg.norm(total) or 1))


def select_stronger(adjusted: np.ndarray, unadjusted: np.ndarray) -> np.ndarray:
    """Return, for each gene, whichever of its two correlations with the bait is larger in size.

    `adjusted` is computed with the hidden factors removed, and `unadjusted` with them left in. The
    result's sign is the gene's direction. If the bait's process is a hidden factor, removing it can
    make a negative correlation positive. If a batch is one, leaving it in can do the reverse.
    """
    return np.where(np.abs(unadjusted) > np.abs(adjusted), unadjusted, adjusted)
