"""The plan for one bait set in the pool."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from distfish.analyses.common import joined
from distfish.analyses.common.coherence import MAX_P_VALUE
from distfish.analyses.common.score_tables import build_ranking_table
from distfish.analyses.fishing.alignment import pad_column_count
from distfish.analyses.fishing.options import FishOptions
from distfish.analyses.fishing.plans import fish_tissue
from distfish.analyses.fishing.pooling import fallback
from distfish.analyses.fishing.pooling.variables import EDGES, SQUARED_NORMS
from distfish.analyses.fishing.pooling.weighted_rounds import PoolSetup
from distfish.analyses.fishing.pooling.weights import compute_tissue_weights
from distfish.analyses.fishing.probe import ControlCache
from distfish.analyses.fishing.profiles import PROFILES, SCALE, compute_correlations
from distfish.analyses.fishing.schemas import BAIT_SET_DEFAULTS, POOL_PREFIXED_TABLES
from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.limits import MIN_BAIT
from distfish.core.schemas import BAIT_SETS, STATUS
from distfish.core.statistics import RANK_VARIANCE
from distfish.core.tasks import Arrays, BaitIndices, Plan, Tables, Task, TissueInfo, await_task
from distfish.preparation.activity import compute_activity, compute_bait_signs, compute_signs

MIN_AGREEMENT_Z = 2.33
"""A tissue agrees if it alone shows the pooled sign with a one-sided p of 0.01."""


def build_bait_set_row(
    status: pd.DataFrame, tissue_count: int, p_value: float = math.nan
) -> pd.DataFrame:
    """Return the one-row table `bait_sets`, which summarises the result for one bait set.

    Columns are copied from the one-row `status` of the pool or the only tissue, or get defaults.
    `p_value` tests whether the bait is more co-expressed than random genes. The bait is `coherent`
    if that is significant, or if it is fishable.
    """
    row = BAIT_SET_DEFAULTS.copy()
    row |= {name: status[name].iat[0] for name in row if name in status}
    coherence = {"coherent": bool(row["fishable"] or p_value <= MAX_P_VALUE), "p_value": p_value}
    return pd.DataFrame([coherence | {"tissues": tissue_count} | row])


def fish_or_rank(
    info: TissueInfo, bait_set: str, tables: Tables, options: FishOptions, controls: ControlCache
) -> Plan[Tables]:
    """Fish `bait_set` in the pooled tissues. Add the results to `tables`, and return `tables`.

    With a single tissue, its result in `tables` is kept instead. If neither the bait nor a subset
    is fishable, but the bait is more co-expressed than random genes, a `ranking` of all genes is
    added. An `InputError` of the fishing is recorded as the `reason`. Nothing is added for a bait
    with fewer than `MIN_BAIT` genes in the pool. `controls` caches the probe's random baits.
    """
    tissue_names = info.attributes["tissues"]
    bait_indices, missing_genes = info.bait_sets[bait_set]
    if len(bait_indices) < MIN_BAIT:
        return tables
    bait = BaitIndices(bait_indices, dict.fromkeys(missing_genes, "usable in no tissue"))
    info = replace(info, tissue=f"pool of {', '.join(tissue_names)}", bait_sets={bait_set: bait})
    seeds = joined.derive_coherence_seeds(info, bait_set, options.seed)
    p_value = yield from await_task(fallback.compute_p_value, bait_indices, seeds)
    status = tables.get(BAIT_SETS, pd.DataFrame(index=[0]))
    unpooled_tissues = ", ".join(info.attributes["left_out"])
    if len(tissue_names) > 1 or unpooled_tissues:  # Else `status` is that of the only tissue.
        try:
            status, pool_tables = yield from _fish_pool(info, bait_set, options, controls)
            tables |= pool_tables
        except InputError as error:  # It is recorded, as a tissue's would be.
            status = pd.DataFrame({"reason": [error.message]})
    status = status.assign(baits_found=len(bait_indices))
    status["copied_samples"] = info.attributes["copied_samples"]
    tables[BAIT_SETS] = summary = build_bait_set_row(status, len(tissue_names), p_value)
    if unpooled_tissues:
        summary["unpooled_tissues"] = unpooled_tissues
        note = make_diagnostic("not_pooled", tissues=unpooled_tissues).render()
        summary["reason"] = f"{summary['reason'].iat[0]} {note}".lstrip()
    row = summary.iloc[0]
    if row["coherent"] and not (row["fishable"] or row["core"]):
        scores = yield from await_task(fallback.compute_scores, bait_indices)
        tables["ranking"] = build_ranking_table(info.genes, {"consensus": scores})
    return tables


def _fish_pool(
    info: TissueInfo, bait_set: str, options: FishOptions, controls: ControlCache
) -> Plan[tuple[pd.DataFrame, Tables]]:
    """Fish `bait_set` in the pooled tissues. Return the status row and the `pooled*` tables.

    The tables also give each tissue's weight and, for each gene, the tissues that on their own show
    a significant correlation of the pooled sign. `controls` caches the probe's random baits.
    """
    output = yield from fish_tissue(info, bait_set, options, controls, PoolSetup)
    gene_ids = pd.Index(info.genes["gene"])
    tissue_names = np.array(info.attributes["tissues"], object)
    used_indices = gene_ids.get_indexer(output["bait"].query("status == 'used'")["gene"])
    tables = {f"pooled_{name}": output[name] for name in POOL_PREFIXED_TABLES if name in output}
    cfr = output["cfr"]
    by_tissue = np.empty((0, len(tissue_names)))
    if len(cfr):
        correlation_task = Task("by_tissue", correlate_by_tissue, (used_indices,))
        results = yield [correlation_task, Task("weights", compute_tissue_weights, (used_indices,))]
        by_tissue = results["by_tissue"][gene_ids.get_indexer(cfr["gene"])]
        weights = results["weights"]
        tables["pooled_weights"] = pd.DataFrame({"tissue": tissue_names, "weight": weights})
    standard_errors = np.sqrt(RANK_VARIANCE / np.maximum(info.attributes["freedom"] - 3, 1))
    signs = compute_signs(cfr["activity_correlation"].to_numpy())[:, None]
    is_agreeing = signs * by_tissue >= np.tanh(MIN_AGREEMENT_Z * standard_errors)
    is_discovery = cfr["discovery"].to_numpy(bool)
    supported_by = np.full(len(cfr), "", object)
    supported_by[is_discovery] = [", ".join(tissue_names[row]) for row in is_agreeing[is_discovery]]
    tables["pooled"] = cfr.assign(
        measured_in=np.isfinite(by_tissue).sum(axis=1, dtype=np.int32),
        agrees_in=is_agreeing.sum(axis=1, dtype=np.int32),
        supported_by=pd.array(supported_by, cfr["gene"].dtype),
    )
    if is_discovery.any():
        row_indices, tissue_indices = np.nonzero(np.isfinite(by_tissue) & is_discovery[:, None])
        tables["pooled_support"] = cfr.iloc[row_indices][["gene", "symbol"]].assign(
            tissue=tissue_names[tissue_indices],
            activity_correlation=by_tissue[row_indices, tissue_indices],
            agrees=is_agreeing[row_indices, tissue_indices],
        )
    return output[STATUS], tables


def correlate_by_tissue(arrays: Arrays, bait_indices: np.ndarray) -> np.ndarray:
    """Return each gene's correlation with the bait's activity in each of the pooled tissues.

    The activity is the signed mean of the bait genes in each sample. The shape is (genes, tissues),
    with NaN where a tissue lacks the gene or all bait genes.
    """
    profiles = arrays[PROFILES]
    scores = compute_activity(profiles[bait_indices], compute_bait_signs(profiles[bait_indices]))
    columns = []
    for index, (start, stop) in enumerate(pairwise(arrays[EDGES])):
        # The product needs a padded window of columns. The target is 0 outside the tissue.
        target = np.zeros(pad_column_count(stop - start))
        offset = min(start, profiles.shape[1] - len(target))
        target[start - offset : stop - offset] = np.rint(SCALE * scores[start:stop])
        norms = np.sqrt(arrays[SQUARED_NORMS][:, index]) * np.linalg.norm(target) / SCALE
        products = compute_correlations(profiles[:, offset : offset + len(target)], target[None])
        columns.append(products[:, 0] / np.where(norms > 0, norms, np.nan))
    return np.column_stack(columns)
