"""The tables of a comparison."""

import math
from typing import Any

from distfish.core.schemas import GENE, TableSchema

TABLES = (
    TableSchema(
        "differences",
        "contrast and gene, the clearest first",
        f"other: string, {GENE}, correlation other_correlation p_value q_value: float64, "
        "change: string, direction: int8",
        "Correlations are with the bait's activity. `change` is `gained`, `lost` or "
        "`reversed` in `tissue`, or empty. `direction` is the sign of `correlation`, or for a "
        "lost partner that of `other_correlation`",
    ),
    TableSchema(
        "contrasts",
        "contrast",
        "other compared_with: string, baits_used: int64, left_out turned: string, "
        "tightness other_tightness p_value: float64, tested gained lost reversed: int64, "
        "reason: string",
        "`p_value` is that of [tightness](../how-to/compare-annotate.md#is-the-bait-tighter). "
        "`reason` says why no gene was tested",
    ),
    TableSchema("bait", "bait gene", f"{GENE}, status: string", "`status` is `used`, or why not"),
)

STATUS_DEFAULTS: dict[str, Any] = {"coherence_p_value": math.nan, "coherent": False, "freedom": 0}
