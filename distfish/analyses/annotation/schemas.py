"""The tables of annotation."""

from typing import Any

from distfish.analyses.annotation.tables import MAX_EVIDENCE_SETS, MAX_P_VALUE
from distfish.core.schemas import GENE, TableSchema

TABLES = (
    TableSchema(
        "annotations",
        "gene and gene set; the tissue is `all`",
        f"{GENE}, gene_set: string, score: float64, rank: int32, p_value: float64, "
        "tissues supporting_tissues: int64",
        f"`bait_set` is the list of genes. A tissue supports at p ≤ {MAX_P_VALUE}",
    ),
    TableSchema(
        "evidence",
        f"gene and each of its {MAX_EVIDENCE_SETS} best sets",
        f"{GENE}, gene_set: string, support: float32, p_value: float64",
        "`support` is the z-score in that tissue",
    ),
    TableSchema("left_out", "gene that a tissue lacks", "gene reason: string"),
    TableSchema(
        "scores",
        "gene or control",
        f"{GENE}, asked: bool, level: float32, support: binary",
        "Working data, as 16-bit floats in binary",
        partitioned=True,
        internal=True,
    ),
)

STATUS_DEFAULTS: dict[str, Any] = {"gene_sets": 0}
