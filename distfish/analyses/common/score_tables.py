"""Tables with a row for each method and scored gene."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.genes import TEXT_DTYPE
from distfish.preparation.activity import compute_signs

SIGNED_METHODS = ("consensus",)
"""The methods that remove no hidden factor, and rank a gene last if it opposes the bait."""


def build_ranking_table(
    genes: pd.DataFrame, scores: Mapping[str, np.ndarray], max_rank: int | None = None
) -> pd.DataFrame:
    """Return a table with a row for each method and scored gene, best first, down to `max_rank`.

    `scores` has, by method, a value or NaN for each row of `genes`. Ties keep the order of `genes`,
    which is by id. The column ``direction`` (1 with the bait, -1 against it) is the sign of the
    score for ``consensus``, and otherwise that of the column ``activity_correlation`` of `genes`.
    The other columns of `genes` are copied.
    """
    parts = []
    copied_columns = [name for name in genes if name != "activity_correlation"]
    for method, values in scores.items():
        order = np.argsort(-values, kind="stable")[: np.sum(~np.isnan(values))][:max_rank]
        signed = values if method in SIGNED_METHODS else genes["activity_correlation"].to_numpy()
        columns = {
            "method": _repeat_text(method, len(order)),
            "score": values[order],
            "rank": np.arange(1, len(order) + 1, dtype=np.int32),
            "direction": compute_signs(signed[order]),
        }
        parts.append({name: genes[name].array.take(order) for name in copied_columns} | columns)
    return _concat_parts(parts)


def build_support_table(genes: pd.DataFrame, scores: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return one tissue's `scores` as the table ``support``, the input of the overall ranking.

    `scores` has, by method, a value for each row of `genes`. The table has a row for each method
    and gene whose score is not NaN, with the columns of `genes`, ``method`` and ``support`` (the
    score).
    """
    parts = []
    for method, values in scores.items():
        selection = ~np.isnan(values) if np.isnan(values).any() else slice(None)
        support = values[selection].astype(np.float32)
        columns = {"method": _repeat_text(method, len(support)), "support": support}
        parts.append({name: column.array[selection] for name, column in genes.items()} | columns)
    return _concat_parts(parts)


def _repeat_text(text: str, count: int) -> pd.api.extensions.ExtensionArray:
    """Return `count` copies of `text`, as a slice of a cached column of a power-of-two length."""
    return _make_constant_column(text, 1 << count.bit_length())[:count]


@lru_cache(32)
def _make_constant_column(text: str, length: int) -> pd.api.extensions.ExtensionArray:
    """Return a pandas string array of `length` copies of `text`. It is cached; do not modify it."""
    return pd.array([text], TEXT_DTYPE).take(np.zeros(length, int))


def _concat_parts(parts: list[dict[Any, Any]]) -> pd.DataFrame:
    """Return the rows of `parts`, each a dict of columns. A single part is not copied."""
    frames = [pd.DataFrame(columns, copy=False) for columns in parts]
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
