"""The tables of fishing and its probe."""

import math
from dataclasses import replace
from typing import Any

from distfish.core.schemas import BAIT_SETS, GENE, TableSchema, define_columns

POOL_PREFIXED_TABLES = ("bait", "stability_summary", "stability_genes", "iterations")
"""The tables of a tissue that the pool has too, with ``pooled_`` before their names."""
STATUS_DEFAULTS: dict[str, Any] = {
    "baits_used": 0,
    "jaccard": math.nan,
    "tightness": math.nan,
    "random_jaccard": math.nan,
    "random_tightness": math.nan,
    "probe_p_value": math.nan,
    "removed_share": math.nan,
    "fishable": False,
    "core": "",
    "core_jaccard": math.nan,
    "core_p_value": math.nan,
    "core_module_genes": 0,
    "discoveries": 0,
    "opposing": 0,
    "mean_cfr": math.nan,
    "freedom": 0,
    "independent_samples": 0,
    "outlier_samples": 0,
    "outlier_share": 0.0,
    "iteration_stop": "",
}
_DEFAULTS = STATUS_DEFAULTS | {
    "baits_found": 0,
    "copied_samples": 0,
    "reason": "",
    "unpooled_tissues": "",
}
_BAIT_SET_COLUMNS = (
    "fishable baits_found baits_used discoveries jaccard core core_jaccard core_module_genes "
    "outlier_samples outlier_share copied_samples reason unpooled_tissues"
)
BAIT_SET_DEFAULTS = {name: _DEFAULTS[name] for name in _BAIT_SET_COLUMNS.split()}
"""The defaults of the columns of ``bait_sets`` that come from the pool or the only tissue."""
CFR = TableSchema(
    "cfr",
    "candidate",
    f"{GENE}, stability?: float64, donors_tested? holds_in_donors? rank captures rounds: int32, "
    "cfr: float64, direction: int8, bait_correlation activity_correlation unadjusted_correlation: "
    "float32, p_value q_value: float64, discovery: bool, cfr_error: float64, from_core: bool",
    "`stability` only with `--stability`; the counts of donors only for "
    "[single cells](../how-to/single-cells.md)",
    partitioned=True,
)
PROBE_TABLES = (
    TableSchema(
        "bait",
        "bait gene",
        f"{GENE}, status: string, stay_rate direction: float64",
        "`status` is `used`, or why not",
    ),
    TableSchema(
        "bait_correlations",
        "pair of the 100 bait genes that stay most",
        "gene other: string, correlation: float32",
        "By symbol, where there is one",
    ),
    TableSchema(
        "embedding", "gene of one sub-pool", f"{GENE}, bait: bool, cluster: int64, x y: float32"
    ),
    TableSchema(
        "subsets",
        "gene of a fishable subset",
        f"{GENE}, subset: int64, direction: int8, p_value stay_rate jaccard tightness: float64",
    ),
)
_TISSUE_TABLES = (
    CFR,
    TableSchema(
        "patterns",
        "gene that is a discovery; the tissue is `all`",
        "gene pattern: string, p_value q_value: float64",
        "The test of a [difference between tissues](../explanation/fishing.md#shared-or-specific)",
    ),
    TableSchema(
        "stability",
        "replicate and candidate",
        "scenario: string, replicate: int64, gene: string, cfr: float64",
        partitioned=True,
    ),
    TableSchema(
        "stability_summary",
        "scenario",
        "scenario: string, replicates: int64, cfr_correlation discoveries_kept newly_past_cutoff "
        "bait_fished_back genes_left_out: float64",
        "Means over the replicates. `cfr_correlation` is Pearson's, with the run's CFRs",
    ),
    TableSchema(
        "stability_genes",
        "discovery or bait gene",
        f"{GENE}, role: string, direction: int8, "
        "reseed bait_noise bait_subset sample_subsample: float64",
        "For each scenario, how often it reached the cutoff",
    ),
    TableSchema(
        "iterations",
        "gene that joined the bait",
        f"{GENE}, direction: int8, iteration: int64, cfr q_value: float64",
    ),
)
_POOL_TABLES = (
    TableSchema(
        BAIT_SETS,
        "bait set; it has no `tissue`",
        f"coherent: bool, p_value: float64, tissues: int64, {define_columns(BAIT_SET_DEFAULTS)}",
        "[The answer](../explanation/fishing.md#what-you-get) of the pool, or of the only tissue",
    ),
    TableSchema(
        "pooled",
        "candidate; the tissue is `all`",
        f"{CFR.definition}, measured_in agrees_in: int32, supported_by: string",
        "`supported_by` only for discoveries",
        partitioned=True,
    ),
    TableSchema(
        "pooled_support",
        "pooled discovery and tissue",
        f"{GENE}, activity_correlation: float64, agrees: bool",
    ),
    TableSchema("pooled_weights", "tissue of a fished pool", "weight: float64"),
    *(
        replace(table, name=f"pooled_{table.name}", note=f"As `{table.name}`, for the pool")
        for table in _TISSUE_TABLES + PROBE_TABLES
        if table.name in POOL_PREFIXED_TABLES
    ),
    TableSchema(
        "ranking",
        "gene, for a bait that is coherent but not fishable",
        f"{GENE}, method: string, score: float32, rank: int32, direction: int8",
        "The [consensus](../explanation/ranking.md); no gene of it is a discovery",
        partitioned=True,
    ),
)
_PATHWAY_TABLES = (
    TableSchema(
        "overview",
        "bait set and tissue, with the pool as `all`",
        "fishable: bool, core: string, baits_used discoveries: int64, module: string, "
        "similarity: float64, module_sets: int64",
        "With two bait sets or more: "
        "[which caught the same module](../how-to/pathways.md#the-same-module)",
    ),
    TableSchema(
        "known",
        "discovery, of a tissue or the pool, whose bait set matches a known set",
        f"{GENE}, rank: int32, known: bool, matched_set judged_by known_in: string",
        "[With `--known`](../how-to/pathways.md#known-or-new)",
    ),
)
TABLES = _POOL_TABLES + _TISSUE_TABLES + PROBE_TABLES + _PATHWAY_TABLES
