"""Each query gene's ranking of the gene sets, from the tissues' stored tables ``scores``."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from distfish.analyses.annotation.statistics import compute_p_values, match_controls
from distfish.analyses.common import consensus
from distfish.analyses.serialization import unpack_rows
from distfish.core.genes import TEXT_DTYPE
from distfish.core.tasks import Tables

MAX_P_VALUE = 0.05
"""A tissue supports an annotation if its p-value is at most this."""
MAX_EVIDENCE_SETS = 10
"""The number of each gene's best sets that the table ``evidence`` lists tissue by tissue."""


class AlignedScores:
    """Rows of ``scores``, from one table per tissue, aligned by gene; NaN where a gene is absent.

    ``levels`` has shape (gene_count, tissue_count), and ``support`` has a third axis of gene sets.
    """

    def __init__(self, tables: Sequence[pd.DataFrame], set_count: int) -> None:
        """Align ``tables``, the rows of ``scores`` of each tissue, on the union of their genes.

        Fill ``levels`` (gene × tissue) with quantiles of mean expression, and ``support`` (gene ×
        tissue × ``set_count``) with z-scores of co-expression with each gene set. Both are NaN
        where a tissue lacks the gene.
        """
        names = pd.concat(table[["gene", "symbol"]] for table in tables)
        self.genes = names.groupby("gene")["symbol"].first().reset_index()
        self.levels = np.full((len(self.genes), len(tables)), np.nan, np.float32)
        self.support = np.full((*self.levels.shape, set_count), np.nan, np.float16)
        for tissue_index, table in enumerate(tables):
            gene_indices = pd.Index(self.genes["gene"]).get_indexer(table["gene"])
            self.levels[gene_indices, tissue_index] = table["level"]
            self.support[gene_indices, tissue_index] = unpack_rows(table["support"])


def build_annotations(tissues: Mapping[str, Tables], set_names: Sequence[str]) -> Tables:
    """Rank the gene sets ``set_names`` for each gene to annotate, from the tissues' stored tables.

    A gene's score for a set combines its co-expression z-scores over the tissues, with weights
    proportional to √sample_count. Its p-values come from the random control genes nearest to it in
    expression. Return the tables ``annotations``, with a row for each gene and set, and
    ``evidence``, with each gene's best sets tissue by tissue.
    """
    tissue_names = sorted(tissues)
    stored = [tissues[name]["scores"] for name in tissue_names]
    query = AlignedScores([table[table["asked"]] for table in stored], len(set_names))
    controls = AlignedScores([table[~table["asked"]] for table in stored], len(set_names))
    sample_counts = [tissues[name]["tissues"]["samples"].iat[0] for name in tissue_names]
    weights = consensus.compute_size_weights(np.array(sample_counts))[:, None]
    annotations, evidence = [], []
    for gene_index, gene_id in enumerate(query.genes["gene"]):
        is_eligible = (controls.genes["gene"] != gene_id).to_numpy(bool)
        control_indices = match_controls(query.levels[gene_index], controls.levels, is_eligible)
        support = query.support[gene_index].astype(np.float32)
        null_support = controls.support[control_indices].astype(np.float32)
        has_value = ~np.isnan(support)
        null_support[:, ~has_value] = 0  # Score controls only in the tissues that have the gene.
        scores = (np.nan_to_num(support) * weights).sum(axis=0)
        p_values = compute_p_values(scores, (null_support * weights).sum(axis=1))
        tissue_p_values = compute_p_values(support, null_support)
        is_supporting = has_value & (tissue_p_values <= MAX_P_VALUE)
        order = np.argsort(-scores, kind="stable")
        order = order[has_value.any(axis=0)[order]]
        annotations.append(
            {
                "gene": np.full(len(order), gene_index),
                "gene_set": order,
                "score": scores[order],
                "rank": np.arange(1, len(order) + 1, dtype=np.int32),
                "p_value": p_values[order],
                "tissues": has_value.sum(axis=0)[order],
                "supporting_tissues": is_supporting.sum(axis=0)[order],
            }
        )
        rank_indices, tissue_indices = np.nonzero(has_value[:, order[:MAX_EVIDENCE_SETS]].T)
        evidence.append(
            {
                "gene": np.full(len(rank_indices), gene_index),
                "gene_set": order[rank_indices],
                "tissue": tissue_indices,
                "support": support[tissue_indices, order[rank_indices]],
                "p_value": tissue_p_values[tissue_indices, order[rank_indices]],
            }
        )
    return {
        "annotations": _build_table(annotations, query.genes, gene_set=set_names),
        "evidence": _build_table(evidence, query.genes, gene_set=set_names, tissue=tissue_names),
    }


def _build_table(
    blocks: Sequence[Mapping[str, np.ndarray]], genes: pd.DataFrame, **labels: Sequence[str]
) -> pd.DataFrame:
    """Concatenate ``blocks`` of columns into one table, and replace indices with names.

    The column ``gene`` has row indices of ``genes``. Each keyword of ``labels`` names another
    column of indices, and gives the list of names that they refer to.
    """
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    decoded = {name: pd.array(labels[name], TEXT_DTYPE).take(columns[name]) for name in labels}
    return genes.iloc[columns.pop("gene")].reset_index(drop=True).assign(**columns | decoded)
