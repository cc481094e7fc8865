"""The stability of discoveries under small perturbations (the paper's Figure 2C)."""

from dataclasses import replace
from enum import StrEnum, auto
from itertools import product

import numpy as np
import pandas as pd

from distfish.analyses.fishing.options import FishOptions
from distfish.analyses.fishing.rounds import RoundSetup, build_round_tasks, compute_cfr
from distfish.analyses.fishing.significance import GeneScores
from distfish.core.limits import MIN_BAIT, MIN_SAMPLES
from distfish.core.tasks import Plan, Tables


class Scenario(StrEnum):
    """A way to perturb a run. The values are stored, and seed the replicates."""

    RESEED = auto()
    BAIT_NOISE = auto()
    BAIT_SUBSET = auto()
    SAMPLE_SUBSAMPLE = auto()


SCENARIOS = tuple(scenario.value for scenario in Scenario)


def perturb_setup(
    setup: RoundSetup, scenario: str, replicate: int, options: FishOptions
) -> RoundSetup:
    """Return a copy of `setup` for one replicate of a stability test, with its own seed.

    Depending on `scenario`, random genes are added to the bait, a random subset of the bait or of
    the samples is used, or only the seed changes. `options` gives the fractions.
    """
    setup = replace(setup, seed_keys=(*setup.seed_keys, scenario, replicate))
    permute = setup.make_generator().permutation
    if scenario == Scenario.BAIT_NOISE:
        candidates = permute(np.setdiff1d(np.arange(setup.gene_count), setup.bait_indices))
        added_indices = candidates[: max(1, round(options.bait_noise * setup.bait_size))]
        return replace(setup, bait_indices=np.union1d(setup.bait_indices, added_indices))
    if scenario == Scenario.BAIT_SUBSET:
        size = max(MIN_BAIT, min(round(options.bait_subset * setup.bait_size), setup.bait_size - 1))
        return replace(setup, bait_indices=np.sort(permute(setup.bait_indices)[:size]))
    if scenario == Scenario.SAMPLE_SUBSAMPLE:
        size = max(MIN_SAMPLES, round(options.sample_subsample * setup.sample_count))
        return replace(setup, subsample=np.sort(permute(setup.sample_count)[:size]))
    return setup


def measure_stability(
    setup: RoundSetup,
    scores: GeneScores,
    genes: pd.DataFrame,
    options: FishOptions,
    progress_fraction: float,
) -> Plan[tuple[Tables, np.ndarray]]:
    """Repeat the fishing with other seeds, baits and samples, and compare it with `scores`.

    Return the three stability tables, and each gene's retention rate: the fraction of the runs with
    a perturbed bait or samples in which its CFR reaches the cutoff again (NaN unless it is a
    discovery). Replicates compute no p-values. A gene added to the bait is not counted in that
    replicate. A gene dropped from the bait is *fished back* if it reaches the cutoff.
    `progress_fraction` is this plan's share of the progress.
    """
    runs = list(product(SCENARIOS, range(options.replicates)))
    fraction = progress_fraction / len(runs)
    round_count = options.stability_rounds
    tasks = []
    for run in runs:
        perturbed = perturb_setup(setup, *run, options)
        tasks += build_round_tasks(perturbed, round_count, run, options.batch_rounds, fraction)
    results = yield tasks
    cfr = np.array([compute_cfr(results[run], round_count) for run in runs])
    run_scenarios = np.repeat(SCENARIOS, options.replicates)

    is_bait = np.isnan(scores.cfr)
    by_gene = genes.assign(role=np.where(is_bait, "bait", "discovery"), direction=scores.direction)
    summary = []
    for scenario in SCENARIOS:
        rows = cfr[run_scenarios == scenario]
        by_gene[scenario] = _compute_pass_rate(rows, options.cutoff, axis=0)
        is_newly_passing = rows[:, scores.cfr < options.cutoff] >= options.cutoff
        summary_row = {
            "scenario": scenario,
            "replicates": options.replicates,
            "cfr_correlation": np.mean([_correlate_cfrs(scores.cfr, row) for row in rows]),
            "discoveries_kept": _compute_pass_rate(rows[:, scores.discovery], options.cutoff),
            "newly_past_cutoff": is_newly_passing.sum() / options.replicates,
            "bait_fished_back": _compute_pass_rate(rows[:, is_bait], options.cutoff),
            "genes_left_out": np.isnan(rows[:, ~is_bait]).sum() / options.replicates,
        }
        summary.append(summary_row)

    run_indices, gene_indices = np.nonzero(~np.isnan(cfr))
    columns = {
        "scenario": run_scenarios.astype(object)[run_indices],
        "replicate": run_indices % options.replicates,
        "gene": genes["gene"].to_numpy()[gene_indices],
        "cfr": cfr[run_indices, gene_indices],
    }
    tables = {
        "stability": pd.DataFrame(columns),
        "stability_summary": pd.DataFrame(summary),
        "stability_genes": by_gene[scores.discovery | is_bait],
    }
    rates = _compute_pass_rate(cfr[run_scenarios != Scenario.RESEED], options.cutoff, axis=0)
    return tables, np.where(scores.discovery, rates, np.nan)


def _compute_pass_rate(cfr: np.ndarray, cutoff: float, axis: int | None = None) -> np.ndarray:
    """Return the fraction of the non-NaN `cfr` along `axis` that reach `cutoff`; NaN if none."""
    counts = np.sum(~np.isnan(cfr), axis)
    rates: np.ndarray = np.sum(cfr >= cutoff, axis) / np.where(counts > 0, counts, np.nan)
    return rates


def _correlate_cfrs(first: np.ndarray, second: np.ndarray) -> float:
    """Return Pearson's correlation of two runs' per-gene CFRs, skipping genes with a NaN."""
    is_shared = ~np.isnan(first + second)
    with np.errstate(invalid="ignore", divide="ignore"):  # NaN where nothing was ever captured.
        return float(np.corrcoef(first[is_shared], second[is_shared])[0, 1])
