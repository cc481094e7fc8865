"""The results over all tissues: combined scores, and the bait set's verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.common import coherence, recall
from distfish.core.genes import BaitSet, GeneIndex
from distfish.core.statistics import compute_q_values
from distfish.core.tasks import Tables
from distfish.preparation.activity import compute_signs

OVERALL_METHODS = ("consensus", "fusion", "control")
"""The methods that combine tissues into one ranking."""


def build_coherence_summary_row(
    z_scores: Sequence[np.ndarray],
    sample_counts: np.ndarray,
    is_coherent: np.ndarray,
    recall_table: recall.Columns | None,
) -> dict[str, Any]:
    """Return a bait set's row of ``bait_sets``: its coherence over all tissues, and its recall.

    A bait is coherent if its genes correlate more than random genes do. For each tissue, `z_scores`
    has that test's z-scores (the list is empty for a bait of one gene), `sample_counts` the number
    of samples, and `is_coherent` the test's outcome. `recall_table` has the leave-one-out recall of
    the bait genes, of which the row reports that in the top 100.
    """
    z_score = p_value = np.nan
    if z_scores:
        z_score, p_value = coherence.combine_z_scores(np.array(z_scores), sample_counts)
    return {
        "coherent": p_value <= coherence.MAX_P_VALUE,
        "p_value": p_value,
        "z_score": z_score,
        "tissues": len(sample_counts),
        "coherent_tissues": is_coherent.sum(),
        **recall.get_headline_recall(recall_table),
    }


def combine_support(
    parts: Sequence[pd.DataFrame], sample_counts: np.ndarray, user_rankings: Sequence[pd.Series]
) -> tuple[pd.DataFrame, dict[str, np.ndarray], Tables]:
    """Combine the tissues' gene scores; return (all genes, overall scores by method, extra tables).

    `parts` has each tissue's table ``support``, with a score for each method and gene. The method
    ``fusion`` combines the tissues' ranks and `user_rankings` (scores indexed by gene name) into
    -log10 p-values, and adds the table ``fusion``. The scores of ``consensus`` keep the
    shape (gene_count, tissue_count), for `assemble_consensus` to weight. Other methods are
    averaged.
    """
    support = pd.concat(parts, ignore_index=True)
    gene_indices, gene_ids = pd.factorize(support["gene"], sort=True)
    tissue_indices = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    # The rows are assigned in reverse, so that each gene keeps its first symbol.
    rows_with_symbol = np.flatnonzero(support["symbol"].notna())[::-1]
    symbol_rows = np.full(len(gene_ids), -1)
    symbol_rows[gene_indices[rows_with_symbol]] = rows_with_symbol
    symbols = support["symbol"].array.take(symbol_rows, allow_fill=True)
    genes = pd.DataFrame({"gene": gene_ids, "symbol": symbols})

    def pivot_column(column: str, rows: np.ndarray | slice) -> np.ndarray:
        """Pivot `column` of the selected `rows` of the tissues' scores to a genes × tissues matrix.

        An entry without a row is NaN.
        """
        values = np.full((len(parts), len(gene_ids)), np.nan)
        values[tissue_indices[rows], gene_indices[rows]] = support[column].to_numpy()[rows]
        return values.T

    if "activity_correlation" in support:
        correlations = np.nan_to_num(pivot_column("activity_correlation", slice(None)))
        genes["activity_correlation"] = correlations @ sample_counts / sample_counts.sum()
    scores, tables = {}, {}
    codes, methods = pd.factorize(support["method"], sort=True)
    for code, method in enumerate(methods):
        values = pivot_column("support", codes == code if len(methods) > 1 else slice(None))
        if method == "consensus":
            scores[method] = values
        elif method == "fusion":
            user_scores = [_align_ranking(genes, ranking) for ranking in user_rankings]
            tables["fusion"] = _build_fusion_table(genes, np.column_stack([values, *user_scores]))
            scores[method] = -np.log10(tables["fusion"]["p_value"].reindex(genes.index).to_numpy())
        else:
            scores[method] = np.nanmean(values, axis=1)
    return genes, scores, tables


def _align_ranking(genes: pd.DataFrame, ranking: pd.Series) -> np.ndarray:
    """Return the score in `ranking`, which is indexed by gene name, for each row of `genes`.

    A gene that several names match gets the highest of their scores, and one without any gets -inf.
    """
    rows_by_name = (
        GeneIndex(genes).match_bait(BaitSet.from_names("ranking", ranking.index)).gene_rows
    )
    best_scores = ranking.groupby(ranking.index.map(rows_by_name)).max()
    return np.asarray(best_scores.reindex(range(len(genes))).fillna(-np.inf))


def _build_fusion_table(genes: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    """Return the table ``fusion``: each gene's p-value, q-value and direction over all rankings.

    `scores` has a row for each of `genes`, and a column for each tissue or user's ranking. Genes
    whose scores are all NaN are omitted.
    """
    from distfish.analyses.ranking.fusion import fuse_scores  # It loads Numba.

    direction = compute_signs(genes["activity_correlation"].to_numpy())
    table = genes[["gene", "symbol"]].assign(direction=direction, **fuse_scores(scores))
    table = table.query("sources > 0")
    return table.assign(q_value=compute_q_values(table["p_value"].to_numpy()))
