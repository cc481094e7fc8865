"""The tables of ranking."""

import math
from typing import Any

from distfish.analyses.common import recall
from distfish.core.schemas import GENE, RANKING, TableSchema

_RECALL = f"{' '.join(recall.COLUMNS)}: float64"
SHARED_TABLES = (
    TableSchema(
        "bait_sets",
        "bait set; it has no `tissue`",
        f"coherent: bool, p_value z_score: float64, tissues coherent_tissues: int64, {_RECALL}",
        "[The verdict](../explanation/ranking.md#the-verdict)",
    ),
    TableSchema(
        "recall",
        "length of list, 10 to 1,000",
        "top baits found: int64, recall low high chance: float64",
        "[Where to cut](../explanation/ranking.md#where-to-cut-the-list) the consensus",
    ),
    TableSchema(
        "left_out",
        "bait gene",
        f"{GENE}, score: float64, rank: int32",
        "In a consensus of the other genes",
    ),
    TableSchema("left_out_support", "bait gene in a tissue", f"{GENE}, support: float64"),
    TableSchema(
        "coherence", "random bait; 0 is the real one", "replicate: int16, z_score: float64"
    ),
    TableSchema("weights", "tissue of a consensus", "bait_support weight: float64"),
    TableSchema(
        "support",
        "gene, for `consensus`, `fusion` and `control`",
        f"{GENE}, activity_correlation?: float32, method: string, support: float32",
        "The z-score, −log Q within the tissue, or the hub score",
        partitioned=True,
    ),
    TableSchema(
        "fusion",
        "gene",
        f"{GENE}, direction: int8, sources: int64, log_q p_value q_value: float64",
        partitioned=True,
    ),
)
TABLES = (
    TableSchema(
        "ranking",
        "method and gene",
        f"{GENE}, coherent: bool, {RANKING}",
        "Ties go by id. `direction` is the sign of the score for `consensus`, or else [as in "
        "fishing](../explanation/fishing.md#with-the-bait-or-against-it)",
        partitioned=True,
    ),
    *SHARED_TABLES,
)

STATUS_DEFAULTS: dict[str, Any] = {
    "bait_support": math.nan,
    "coherence_p_value": math.nan,
    "coherent": False,
}
