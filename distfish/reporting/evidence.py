"""The tables and charts that support a bait set's summary. None has data on single samples."""

import numpy as np
import pandas as pd

from distfish.analyses.fishing.cores import read_verdicts
from distfish.analyses.fishing.subsets import OUTSIDE_CORE_STATUS
from distfish.core.schemas import OVERALL, STATUS
from distfish.plotting.cores import add_core_column
from distfish.reporting.blocks import Block, build_bar_chart, build_table, build_text
from distfish.reporting.genes import GeneAxis
from distfish.results.formatting import format_list, read_bait_rows
from distfish.results.presenters.fishing.summary import SCENARIOS
from distfish.store.reader import ResultReader

_MAX_SETS = 10
"""The number of enriched gene sets to show for each tissue."""
_FDR = 0.05
_TABLES = {
    "known": ("Known or new", "gene id tissue known matched_set known_in"),
    "patterns": ("Shared or specific", "gene id pattern q_value"),
    "pooled_stability_summary": ("Stability of the pool", "scenario discoveries_kept"),
    "pooled_iterations": ("Genes that joined the pool's bait", "gene id iteration cfr q_value"),
    "iterations": ("Genes that joined the bait", "gene id tissue iteration cfr q_value"),
    "left_out": ("Bait genes, each left out in turn", "gene id tissue rank score reason"),
    "leave_one_out": ("Query genes, each left out in turn", "gene id tissue percentile outlier"),
    "recovery": ("Hidden members found", "method tissue held_out average_precision chance auroc"),
}
"""The title and columns of each table."""
_FISHED_TABLES = ("known", "pooled_stability_summary", "pooled_iterations", "iterations")
"""The tables whose rows describe the bait that was fished in `tissue`, which can be a core."""
_WEIGHTS = {"pooled_weights": "the pool", "weights": "the consensus"}


def build_evidence(
    reader: ResultReader, bait_set: str, genes: pd.DataFrame, gene_axis: GeneAxis
) -> list[Block]:
    """Return the report blocks that support the result of `bait_set`, omitting empty tables.

    These are the `_TABLES` (known genes, stability, iterations and others), charts of the tissues'
    weights, and a table of `genes`, the bait genes from `read_bait_genes`. `gene_axis` supplies
    gene symbols, and gains any new genes.
    """
    blocks = []
    for name, (title, columns) in _TABLES.items():
        rows = read_bait_rows(reader, name, [bait_set])
        if rows.empty or (name == "patterns" and len(reader.manifest["tissues"]) == 1):
            continue
        if "replicate" in rows:
            rows = rows[rows["replicate"] == 0]
        if "scenario" in rows:
            rows = rows.assign(scenario=rows["scenario"].map(SCENARIOS))
        if "gene" in rows and "symbol" not in rows:
            rows = gene_axis.add_symbols(rows)
        if name in _FISHED_TABLES:
            rows = add_core_column(reader, bait_set, rows)
            columns += " core"
        if name == "patterns" and not read_verdicts(reader, STATUS, bait_set)["fishable"].any():
            title += ", among the discoveries of cores"
        title = "Genes that a tissue lacks" if "reason" in rows else title
        blocks += build_table(title, rows, columns)
    for name, scope in _WEIGHTS.items():
        rows = read_bait_rows(reader, name, [bait_set])
        if len(rows) > 1:
            weights = rows.set_index("tissue")["weight"].sort_values(ascending=False)
            title = f"Each tissue's weight in {scope}"
            note = "A tissue counts for more where the bait's genes follow each other."
            blocks.append(build_bar_chart(title, note, "Weight", weights))
    if len(genes):
        genes = genes.assign(
            status=genes["status"].replace(OUTSIDE_CORE_STATUS, "outside the core")
        )
        genes = genes.sort_values("status", key=lambda status: status == "used", kind="stable")
        columns = "gene id tissue status stay_rate direction"
        blocks += build_table("Bait genes", genes, columns, "Those that were not used come first.")
    return blocks


def read_bait_genes(reader: ResultReader, bait_set: str) -> pd.DataFrame:
    """Return a row for each gene of `bait_set` in the pool and in each tissue, with its status."""
    tables = [read_bait_rows(reader, name, [bait_set]) for name in ("pooled_bait", "bait")]
    return pd.concat([rows for rows in tables if len(rows)] or tables, ignore_index=True)


def list_unscored_genes(
    reader: ResultReader, bait_set: str, genes: pd.DataFrame, gene_axis: GeneAxis
) -> list[tuple[str, int, str]]:
    """Return (tissue, index in `gene_axis`, reason) for genes without a score for `bait_set`.

    These are its bait genes, and those that `recommend` or `annotate` could not score. `genes` has
    the bait genes, from `read_bait_genes`. New genes are appended to `gene_axis`.
    """
    if reader.manifest["command"] == "recommend" and len(genes):
        # A query gene is ranked like any other.
        ranking = reader.read("ranking", bait=bait_set, columns=["gene", "symbol", "score"])
        unused = genes[genes["status"] != "used"]
        unranked = ranking[ranking["score"].isna()]
        genes = pd.concat([unused, unranked])
        reasons = list(map(_explain_bait_status, unused["status"]))
        reasons += ["Too few values in the chosen experiments"] * len(unranked)
    elif len(genes):
        genes = genes[genes["status"] != OUTSIDE_CORE_STATUS]
        reasons = list(map(_explain_bait_status, genes["status"]))
    else:
        genes = read_bait_rows(reader, "left_out", [bait_set])
        if "reason" not in genes:
            return []
        reasons = [f"Not scored here: {reason}" for reason in genes["reason"]]
    return list(zip(genes["tissue"], gene_axis.index_genes(genes).tolist(), reasons, strict=True))


def _explain_bait_status(status: str) -> str:
    """Return the reason why a bait gene with this `status` has no score."""
    if status == "used":
        return "A bait gene, so it has no score"
    if status == "absent":
        return "Named in the bait, but this tissue has no gene of that name"
    return f"Named in the bait, but left out: {status}"


def build_enrichment(reader: ResultReader, bait_set: str) -> list[Block]:
    """Return a sentence, a table and a chart of the gene sets that are enriched for `bait_set`.

    The sentence and the chart show one tissue and method. They prefer the whole bait to a core,
    then all tissues to a single one, then the lowest q-value.
    """
    tests = read_bait_rows(reader, "enrichment", [bait_set], top=_MAX_SETS)
    if tests.empty:
        return []
    tests = tests[tests["q_value"] <= _FDR]
    if tests.empty:
        return [build_text(f"No gene set is over-represented among the genes (q ≤ {_FDR}).")]
    tests = add_core_column(reader, bait_set, tests)
    tests = tests.assign(is_core=tests["core"] != "", is_one_tissue=tests["tissue"] != OVERALL)
    tests = tests.sort_values(["is_core", "is_one_tissue", "q_value"])
    first = tests.iloc[0]
    best = tests[(tests["tissue"] == first["tissue"]) & (tests["method"] == first["method"])]
    names = best["gene_set"] + np.where(best.get("direction", 1) < 0, " (against)", "")
    scope = "all tissues" if first["tissue"] == OVERALL else first["tissue"]
    if first["is_core"]:
        scope += f", where only a core was fished ({format_list(first['core'].split(', '))})"
    log_q_values = -np.log10(best["q_value"].clip(lower=np.finfo(float).tiny)).set_axis(names)
    note = f"Up to {_MAX_SETS} sets of each tissue, at q ≤ {_FDR}. The run's table has every test."
    if tests["method"].nunique() == 1:
        tests = tests.drop(columns="method")
    columns = "gene_set tissue method direction overlap size fold q_value genes core"
    chart_note = "A longer bar is more significant."
    return [
        build_text(f"In {scope}, the genes are richest in {', '.join(names[:3])}."),
        *build_table("Over-represented gene sets", tests, columns, note),
        build_bar_chart(f"Enrichment in {scope}", chart_note, "−log10 q", log_q_values),
    ]
