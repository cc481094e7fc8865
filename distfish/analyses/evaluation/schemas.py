"""The tables of evaluation."""

from distfish.analyses.ranking.schemas import SHARED_TABLES
from distfish.core.schemas import GENE, RANKING, TableSchema

_MEASURES = (
    "chance average_precision auroc precision_at_10 precision_at_25 precision_at_50 "
    "control_average_precision control_auroc: float64"
)
TABLES = (
    TableSchema(
        "recovery",
        "method",
        f"method: string, candidates held_out: int64, {_MEASURES}",
        "`chance` is held out over candidates. Precision is at that % of recall",
    ),
    TableSchema(
        "methods",
        "method; the bait set is `all`",
        f"method: string, candidates held_out {_MEASURES}, gene_sets: int64",
        "The means of `recovery`",
    ),
    TableSchema(
        "recovery_curve",
        "method and list length, 10 to 1,000",
        "top: int64, found expected precision recall: float64, method: string",
        "`expected` is by chance",
    ),
    TableSchema(
        "top_genes", "method and gene of the top 100", f"{GENE}, coherent held_out: bool, {RANKING}"
    ),
    TableSchema(
        "overlap",
        "method, other tissue and list length, 10 to 100",
        "other method: string, top: int64, shared: int32",
        "GeneFishing's Figure 2B",
    ),
    *SHARED_TABLES,
)
