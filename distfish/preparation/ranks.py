"""Order statistics of rows that ignore NaN, computed with NumPy's vectorised sort."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distfish.core.modality import get_modality

MAD_TO_STANDARD_DEVIATION = 1.4826
"""The standard deviation of normal values, over their median absolute deviation."""
_BLOCK_SIZE = 1 << 17
"""The number of values ranked at a time, so that the temporaries fit in the CPU cache."""


def compute_row_medians(values: np.ndarray) -> np.ndarray:
    """Return the median of each row of `values`, ignoring NaN; NaN if the whole row is."""
    ordered = np.sort(values, axis=1)
    last_indices = np.maximum(values.shape[1] - 1 - np.isnan(ordered).sum(axis=1), 0)
    rows = np.arange(len(values))
    return np.asarray(ordered[rows, last_indices // 2] + ordered[rows, (last_indices + 1) // 2]) / 2


def rank_rows(values: np.ndarray) -> np.ndarray:
    """Return float32 ranks from 1 within each row. Ties get their mean rank; NaN stays NaN."""
    ranks = np.empty(values.shape, np.float32)
    step = max(1, _BLOCK_SIZE // values.shape[1])
    for start in range(0, len(values), step):
        _rank_block(ranks[start : start + step], values[start : start + step])
    return ranks


def _rank_block(ranks: np.ndarray, values: np.ndarray) -> None:
    """Write the row-wise ranks of `values` into `ranks`, a contiguous array of the same shape."""
    row_count, column_count = values.shape
    # One sort of (value, column) keys is several times as fast as an argsort. The bits of a float
    # order as an integer once those of negative numbers are flipped; adding 0 joins -0 with 0.
    is_missing = np.isnan(values)
    bits = (values.astype(np.float32) + np.float32(0)).view(np.int32)
    bits ^= (bits >> 31) & 0x7FFFFFFF
    bits[is_missing] = 0x7FFFFFFF
    keys = (bits.astype(np.int64) << 32) | np.arange(values.size).reshape(values.shape)
    keys.sort(axis=1)

    positions = np.tile(np.arange(1, column_count + 1, dtype=np.float32), row_count)
    ordered = (keys >> 32).ravel()
    is_run_start = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    is_run_start[::column_count] = True
    if not is_run_start.all():
        starts = np.flatnonzero(is_run_start)
        lengths = np.diff(starts, append=is_run_start.size)
        positions = np.repeat(positions[starts] + (lengths - 1).astype(np.float32) / 2, lengths)
    ranks.reshape(-1)[(keys & 0xFFFFFFFF).ravel()] = positions
    ranks[is_missing] = np.nan


def choose_correlation(attributes: Mapping[Any, Any], requested: str = "spearman") -> str:
    """Return the correlation to use for a dataset: `requested`, or "pearson" for single cells.

    The modality in the dataset's `attributes` decides, because only bulk values are ranked.
    """
    return requested if get_modality(attributes).is_ranked else "pearson"


def normalize_rows(values: np.ndarray, correlation: str = "spearman") -> np.ndarray:
    """Return float32 unit rows of `values` whose dot products are the given `correlation`.

    `correlation` is "spearman", "pearson" or "cosine". A row of zero norm after centring is zero.
    """
    rows = rank_rows(values) if correlation == "spearman" else values.astype(np.float32)
    if correlation != "cosine":
        rows -= rows.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(norms > 0, norms, 1)[:, None]
    return rows
