"""The consensus of a library of bait sets, without a table of genes for each tissue."""

from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.common import coherence, consensus, joined
from distfish.analyses.common.score_tables import build_ranking_table
from distfish.analyses.ranking.tables import build_coherence_summary_row
from distfish.analyses.specification import BatchOutput
from distfish.core.errors import InputError
from distfish.core.limits import MIN_BAIT
from distfish.core.tasks import Arrays, TissueInfo

MIN_BAIT_SETS = 51
"""The number of bait sets from which a call is treated as a library by default."""

type LibraryParameters = tuple[dict[str, int], int]
"""The number of genes that each bait set needs in a tissue, and the seed."""


def rank_batch(arrays: Arrays, parameters: LibraryParameters, info: TissueInfo) -> BatchOutput:
    """Rank genes by the consensus over all tissues, for each bait set of `info`.

    `arrays` holds the arrays of all tissues. `parameters` is (the number of genes that each bait
    set needs in a tissue, the seed); a bait set without such a tissue is omitted. Return, by bait
    set, its values for the table ``tissues`` and its overall tables. Raise `InputError` if the
    tissues use different kinds of gene id.
    """
    min_counts, seed = parameters
    if info.attributes["left_out"]:
        raise InputError(
            "Genes are matched between tissues by id, but "
            f"{', '.join(info.attributes['left_out'])} use ids of another kind. Give all tissues "
            "the same kind of id, or set --gene-names."
        )
    dataset = joined.JointDataset(arrays)
    baits = {
        name: dataset.locate_bait(info.bait_sets[name].indices, min_counts[name])
        for name in info.bait_sets
    }
    baits = {name: bait_rows for name, bait_rows in baits.items() if bait_rows}
    genes = {name: column.to_numpy(object, na_value=None) for name, column in info.genes.items()}
    output = {}
    for name, support in dataset.compute_supports(baits).items():
        results = dataset.measure_coherence(
            baits[name], joined.derive_coherence_seeds(info, name, seed)
        )
        output[name] = _build_output(info, genes, name, support, list(baits[name]), results)
    return output


def _build_output(
    info: TissueInfo,
    gene_columns: dict[str, np.ndarray],
    bait_set: str,
    support: np.ndarray,
    tissue_indices: list[int],
    coherence_results: joined.CoherenceResults,
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Return one bait set's values for the table ``tissues``, by tissue, and its overall tables.

    `support`, shape (gene_count, len(tissue_indices)), has the genes' z-scores of co-expression
    with the bait, whose weighted mean gives the table ``ranking``. `coherence_results` has each
    tissue's test of the correlation among the bait genes. `gene_columns` is `info.genes` as arrays.
    """
    tissues = np.array(info.attributes["tissues"], object)[tissue_indices]
    sizes = info.attributes["samples"][tissue_indices]
    is_absent = np.isnan(support).all(axis=1)
    bait = info.bait_sets[bait_set].indices
    bait = bait[~is_absent[bait]]
    bait_support = np.full(len(tissues), np.nan)
    left_out = None
    if len(bait) >= MIN_BAIT:
        bait_support = np.nanmean(support[bait], axis=0, dtype=float)
        left_out = {name: column[bait] for name, column in gene_columns.items()}, support[bait]
    excluded = np.r_[bait, np.flatnonzero(is_absent)]
    scores, tables = consensus.assemble_consensus(support, bait_support, sizes, excluded, left_out)
    tables["weights"]["tissue"] = tissues
    p_values = np.array(coherence_results.p_values or [np.nan] * len(tissues))
    is_coherent = p_values <= coherence.MAX_P_VALUE
    row = build_coherence_summary_row(
        coherence_results.z_scores, sizes, is_coherent, tables.get("recall")
    )
    genes = pd.DataFrame({**info.genes, "coherent": row["coherent"]}, copy=False)
    status = {"bait_support": bait_support, "coherence_p_value": p_values, "coherent": is_coherent}
    status_rows = {name: {key: status[key][i] for key in status} for i, name in enumerate(tissues)}
    ranking = build_ranking_table(genes, {"consensus": scores})
    return status_rows, {"bait_sets": row, "ranking": ranking, **tables}
