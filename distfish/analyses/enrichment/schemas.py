"""The tables of enrichment."""

from distfish.core.schemas import TableSchema

TESTS, CLUSTERS = "enrichment", "enrichment_clusters"
TABLES = (
    TableSchema(
        TESTS,
        "method, gene set and direction",
        "gene_set: string, overlap size chosen tested: int64, fold p_value q_value: float64, "
        "genes: string, rank: int64, direction: int8, method: string",
        "`overlap` counts the set's chosen genes and `size` its tested ones. `genes` is the "
        "overlap, best first",
        partitioned=True,
    ),
    TableSchema(
        CLUSTERS,
        "method and tissue with a set at q ≤ 0.05",
        "position: int64, height: float64, cluster: int64, method: string",
        "`position` is among the tree's leaves, and `height` where it joins the leaf before",
    ),
)
