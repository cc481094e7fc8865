"""The tables of the Gene Recommender."""

from distfish.core.schemas import GENE, RANKING, TableSchema

_SEARCH_COLUMNS = (
    "threshold: float64, experiments_used: int64, outsiders: float64, hit_list_size: int64, "
    "precision mean_percentile: float64"
)
TABLES = (
    TableSchema(
        "ranking",
        "gene, the query's too",
        f"{GENE}, {RANKING}, bait: bool, z_score likelihood_ratio: float64, experiments: int32",
        "`score` is S_G, `direction` its sign, `z_score` Z_G, and `experiments` the chosen "
        "ones in which it has a value. Genes without a score come last",
        partitioned=True,
    ),
    TableSchema(
        "queries",
        "query and tissue",
        f"{_SEARCH_COLUMNS}, random_queries: int64, p_value: float64, stands_out: bool",
        "`hit_list_size` and `precision` are at 50% recall (the paper's Table 5)",
    ),
    TableSchema(
        "random_queries",
        "random query",
        f"replicate: int64, {_SEARCH_COLUMNS}",
        "`replicate` counts them from 1; elsewhere, 0 is the real query. One with "
        "too few usable experiments is left out",
    ),
    TableSchema("bait", "query gene", f"{GENE}, status: string", "`status` is `used`, or why not"),
    TableSchema(
        "experiments",
        "chosen experiment, strongest first",
        "experiment: string, z_score profile?: float64, used: bool",
        "`z_score` is Z_E. Only `--per-sample` stores `profile`, which is Ȳ_Q, and the "
        "experiments that are not `used`",
    ),
    TableSchema(
        "experiment_histogram",
        "whole number",
        "z_score query: int64, random: float64",
        "The experiments whose Z_E rounds to it, for the query and on "
        "average for a random one (Figure 1)",
    ),
    TableSchema(
        "thresholds",
        "threshold, for the query and five random ones",
        "replicate: int64, threshold: float64, experiments: int64, outsiders: float64, "
        "chosen: bool",
        "Table 3. Of thresholds that leave the same experiments, the highest is listed. The "
        "Bioconductor variant stores only the chosen `threshold`, unless `--per-sample`",
    ),
    TableSchema(
        "leave_one_out",
        "gene left out",
        f"{GENE}, replicate: int64, rank percentile: float64, outlier: bool",
        "Figure 2",
    ),
    TableSchema(
        "contributions",
        "gene and chosen experiment",
        f"{GENE}, rank: int32, bait: bool, experiment: string, value contribution: float32",
        "Y and Ȳ_Q · Y, for the best 50 genes and the query's best 50, in the 500 strongest "
        "experiments. Stored only with `--per-sample`",
    ),
)
