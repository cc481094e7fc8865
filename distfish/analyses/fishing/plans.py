"""The plans for one bait set in one tissue, from the probe to the tables."""

import math

import numpy as np
import pandas as pd

from distfish.analyses.bait_table import build_bait_table
from distfish.analyses.fishing import donors, probe, subsets
from distfish.analyses.fishing.gene_test import run_gene_test
from distfish.analyses.fishing.iteration import run_iterations
from distfish.analyses.fishing.options import DEFAULT_ROUND_COUNT, FishOptions, SubpoolOptions
from distfish.analyses.fishing.probe import ControlCache, ProbeResult
from distfish.analyses.fishing.rounds import RoundSetup
from distfish.analyses.fishing.schemas import CFR
from distfish.analyses.fishing.significance import GeneScores, fish_and_score, flag_demoted_genes
from distfish.analyses.fishing.stability import SCENARIOS, measure_stability
from distfish.analyses.fishing.subsets import OUTSIDE_CORE_STATUS, Subset, find_fishable_subsets
from distfish.core.diagnostics import Diagnostic, build_text_columns
from distfish.core.genes import get_gene_names
from distfish.core.modality import get_modality
from distfish.core.schemas import STATUS, Status
from distfish.core.tasks import Plan, Tables, TissueInfo, await_task


def count_max_rounds(options: FishOptions) -> tuple[int, int, int]:
    """Return the maximum round counts of the main run, the iterations and the stability runs."""
    round_count = options.rounds or DEFAULT_ROUND_COUNT
    perturbed_count = len(SCENARIOS) * options.replicates * options.stability_rounds
    return round_count, options.iterate * round_count, perturbed_count if options.stability else 0


def probe_tissue(
    info: TissueInfo, bait_set: str, options: SubpoolOptions, controls: ControlCache
) -> Plan[Tables]:
    """Test whether `bait_set` and its tightly co-expressed subsets are fishable in one tissue.

    Return the status row and the probe's tables. `controls` caches the results of random baits.
    """
    full_setup = RoundSetup.from_info(info, bait_set, options)
    cores = yield from find_fishable_subsets(full_setup, controls)
    selected = yield from _select_bait(full_setup, cores, controls)
    return _build_probe_tables(info, bait_set, selected.probe_result, selected, cores)


def fish_tissue(
    info: TissueInfo,
    bait_set: str,
    options: FishOptions,
    controls: ControlCache,
    setup_class: type[RoundSetup] = RoundSetup,
) -> Plan[Tables]:
    """Probe and fish `bait_set` in the tissue or pool that `info` describes. Return the tables.

    If the whole bait fails the probe, its tightest fishable subset (its core) is fished, unless
    `options` forbid that. If nothing is fished, the table `cfr` is empty. `controls` caches the
    probe's random baits, and `setup_class` defines how genes are correlated, which differs in a
    pool.
    """
    full_setup = setup_class.from_info(info, bait_set, options)
    cores = (yield from find_fishable_subsets(full_setup, controls)) if options.find_bait else []
    selected = yield from _select_bait(full_setup, cores, controls)
    bait_result = selected.probe_result
    if not (bait_result.is_fishable or options.find_bait or options.whole_bait or options.force):
        cores = yield from find_fishable_subsets(full_setup, controls)
        cores = [core for core in cores if core.setup.bait_size < full_setup.bait_size]
        if cores:
            selected = cores[0]
            reason: tuple[Diagnostic, ...] = (probe.diagnose_probe_failure(bait_result),)
        else:
            reason = probe.explain_unfishable(full_setup, bait_result, has_searched=True)
        bait_result = bait_result._replace(reason=reason)
    tables = _build_probe_tables(info, bait_set, bait_result, selected, cores)
    setup, probe_result, _ = selected
    if not (probe_result.is_fishable or options.force):
        return tables | {"cfr": make_empty_cfr_table(info, options)}
    fractions = np.array(count_max_rounds(options)) / sum(count_max_rounds(options))  # Of progress.
    test = yield from await_task(run_gene_test, setup, options.permutations)
    scores = yield from fish_and_score(setup, options, fractions[0], test.p_values)
    scores = scores._replace(discovery=scores.discovery & probe_result.is_fishable)
    is_core = setup.bait_size < full_setup.bait_size
    unfishable_status = Status.CORE if is_core else Status.FORCED
    module = np.union1d(setup.bait_indices, np.flatnonzero(scores.discovery))
    status = {
        "status": Status.FISHED if bait_result.is_fishable else unfishable_status,
        "core_module_genes": subsets.measure_enclosing_module(full_setup.bait_indices, module),
        "discoveries": scores.discovery.sum(),
        "opposing": np.sum(scores.discovery & (scores.direction < 0)),
        "mean_cfr": np.nanmean(scores.cfr),
        "freedom": setup.sample_count - info.attributes["dimensions_removed"],
        "independent_samples": test.donor_count,
        "outlier_samples": test.outlier_count,
        "outlier_share": test.outlier_share,
    }
    genes = info.genes
    if options.iterate:
        plan = run_iterations(setup, scores, genes, options, controls, fractions[1])
        tables["iterations"], status["iteration_stop"] = yield from plan
    if options.stability:
        output, rates = yield from measure_stability(setup, scores, genes, options, fractions[2])
        tables |= output
        genes = genes.assign(stability=rates)
    if get_modality(info.attributes).is_single_cell:
        counts = yield from await_task(donors.count_support, setup.bait_indices, scores.direction)
        genes = genes.assign(**counts)
    tables[STATUS] = tables[STATUS].assign(**status)
    return tables | {"cfr": build_cfr_table(genes, scores, info, is_core)}


def build_cfr_table(
    genes: pd.DataFrame, scores: GeneScores, info: TissueInfo, is_core: bool
) -> pd.DataFrame:
    """Return the table `cfr`: each non-bait gene of `genes` with its `scores` and its rank.

    Rows are sorted by descending capture frequency rate, and then by correlation with the bait. In
    single cells, negatively correlated genes come last. `is_core` says whether `scores` come from a
    subset of the bait rather than from the whole bait.
    """
    is_demoted = flag_demoted_genes(scores.direction, info)
    order = np.lexsort((-scores.bait_correlation, -scores.cfr, is_demoted))
    order = order[scores.captures[order] >= 0]  # Only candidates.
    scores = GeneScores(*(column[order] for column in scores))
    # Shrinkage gives a CFR of 0 or 1 a standard error above zero.
    shrunk_cfr = (scores.captures + 1) / (scores.rounds + 2)
    columns = {
        "rank": np.arange(1, len(order) + 1, dtype=np.int32),
        **scores._asdict(),
        "cfr_error": np.sqrt(shrunk_cfr * (1 - shrunk_cfr) / scores.rounds),
        "from_core": np.full(len(order), is_core),
    }
    return genes.iloc[order].reset_index(drop=True).assign(**columns)


def make_empty_cfr_table(info: TissueInfo, options: FishOptions) -> pd.DataFrame:
    """Return the per-gene table `cfr` with no rows, and the columns that this run would have.

    It is stored for a tissue that is not fished, so that the table exists even if none is.
    """
    optional_columns = ["stability"] if options.stability else []
    if get_modality(info.attributes).is_single_cell:
        optional_columns += donors.COLUMNS
    return CFR.make_empty_table(optional_columns)


def _select_bait(setup: RoundSetup, cores: list[Subset], controls: ControlCache) -> Plan[Subset]:
    """Return the bait genes to fish with, and their probe result.

    That is the first of `cores`, the fishable subsets of the bait, if there is one and the option
    `find_bait` is set. Otherwise the whole bait of `setup` is probed, and is returned even if it
    fails. `controls` caches the probe's random baits.
    """
    if cores and setup.options.find_bait:
        return cores[0]
    return Subset(setup, (yield from probe.probe_bait(setup, controls)), math.nan)


def _build_probe_tables(
    info: TissueInfo, bait_set: str, result: ProbeResult, selected: Subset, cores: list[Subset]
) -> Tables:
    """Return the tables that describe the probe, the test of whether the bait forms a cluster.

    They are the status row, `bait`, `bait_correlations`, `embedding` and, if there are `cores` (the
    fishable subsets of the bait), `subsets`. `result` is the probe of the requested bait, and
    `selected` is the bait or subset that is fished.
    """
    used_indices = selected.setup.bait_indices
    clustering = selected.probe_result.clustering
    bait_indices = info.bait_sets[bait_set].indices
    is_core = len(used_indices) < len(bait_indices)
    status = {
        "status": Status.PROBED if result.is_fishable else Status.UNFISHABLE,
        **build_text_columns("reason", result.reason),
        "baits_used": len(used_indices),
        "jaccard": result.clustering.jaccard,
        "tightness": result.clustering.tightness,
        "random_jaccard": result.random_jaccard,
        "random_tightness": result.random_tightness,
        "probe_p_value": result.p_value,
        "removed_share": result.clustering.removed_share,
        "fishable": result.is_fishable,
        "core": ", ".join(get_gene_names(info.genes.iloc[used_indices])) if is_core else "",
        "core_jaccard": clustering.jaccard if is_core else math.nan,
        "core_p_value": selected.p_value,
    }
    bait_table = build_bait_table(info, bait_set)
    used_rows = np.searchsorted(bait_indices, used_indices)
    bait_table.loc[: len(bait_indices) - 1, "status"] = OUTSIDE_CORE_STATUS
    bait_table.loc[used_rows, "status"] = "used"
    bait_table["stay_rate"] = pd.Series(clustering.stay_rates, used_rows)
    bait_table["direction"] = pd.Series(clustering.directions, used_rows, float)
    displayed_names = get_gene_names(info.genes.iloc[clustering.displayed_indices]).to_numpy()
    pairs = {
        "gene": np.repeat(displayed_names, len(displayed_names)),
        "other": np.tile(displayed_names, len(displayed_names)),
        "correlation": clustering.correlations.ravel().astype(np.float32),
    }
    tables = {
        STATUS: pd.DataFrame([status]),
        "bait": bait_table,
        "bait_correlations": pd.DataFrame(pairs),
        "embedding": info.genes.iloc[clustering.subpool_indices].assign(
            bait=np.arange(len(clustering.subpool_indices)) < len(used_indices),
            cluster=clustering.labels,
            x=clustering.points[0],
            y=clustering.points[1] if len(clustering.points) > 1 else np.float32(0),
        ),
    }
    if cores:
        tables["subsets"] = pd.concat(
            info.genes.iloc[core_setup.bait_indices].assign(
                subset=number,
                direction=core_result.clustering.directions,
                p_value=p_value,
                stay_rate=core_result.clustering.stay_rates,
                jaccard=core_result.clustering.jaccard,
                tightness=core_result.clustering.tightness,
            )
            for number, (core_setup, core_result, p_value) in enumerate(cores, 1)
        )
    return tables
