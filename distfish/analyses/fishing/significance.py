"""Fish a bait, and call discoveries."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from distfish.analyses.fishing.options import DEFAULT_ROUND_COUNT, INITIAL_ROUND_COUNT, FishOptions
from distfish.analyses.fishing.profiles import PROFILES, SCALE, UNADJUSTED_PROFILES
from distfish.analyses.fishing.rounds import RoundSetup, build_round_tasks, compute_cfr
from distfish.core.modality import get_modality
from distfish.core.statistics import compute_q_values
from distfish.core.tasks import Arrays, Plan, Task, TissueInfo
from distfish.preparation.activity import (
    compute_activity,
    compute_bait_signs,
    compute_signs,
    select_stronger,
)

_CHECKPOINTS = (INITIAL_ROUND_COUNT, 130, 170, 230, 300, 400, 520, 660, 820, DEFAULT_ROUND_COUNT)
"""The round counts at which genes that can no longer become discoveries are stopped."""


class GeneScores(NamedTuple):
    """Columns of `cfr`, for every gene. Rates and probabilities are NaN for the bait."""

    captures: np.ndarray
    rounds: np.ndarray
    cfr: np.ndarray
    direction: np.ndarray
    bait_correlation: np.ndarray
    activity_correlation: np.ndarray
    unadjusted_correlation: np.ndarray
    p_value: np.ndarray
    q_value: np.ndarray
    discovery: np.ndarray


def compute_bait_correlation(arrays: Arrays, setup: RoundSetup) -> np.ndarray:
    """Return each gene's mean absolute correlation with the bait genes."""
    return np.abs(setup.correlate_with_bait(arrays)).mean(axis=1)


def correlate_with_activity(arrays: Arrays, setup: RoundSetup) -> list[np.ndarray]:
    """Return two arrays of each gene's signed correlation with the bait's activity.

    The activity is the signed mean of the bait genes in each sample. The first array is computed
    with the hidden factors regressed out, and the second with them left in.
    """
    signs = compute_bait_signs(arrays[PROFILES][setup.bait_indices])
    correlations = []
    for profiles in (arrays[PROFILES], arrays[UNADJUSTED_PROFILES]):
        target = np.rint(SCALE * compute_activity(profiles[setup.bait_indices], signs))
        correlations.append(setup.correlate_rows(arrays, profiles, target[None])[:, 0])
    return correlations


def flag_demoted_genes(direction: np.ndarray, info: TissueInfo) -> np.ndarray:
    """Return a mask of the genes to rank last: in single cells, those with `direction` −1.

    These correlate negatively with the bait, so they mark the opposite cell state and rarely belong
    to its process. For bulk data, the mask is all False.
    """
    return (direction < 0) & get_modality(info.attributes).is_single_cell


def fish_and_score(
    setup: RoundSetup, options: FishOptions, progress_fraction: float, p_values: np.ndarray
) -> Plan[GeneScores]:
    """Run the fishing rounds, and return each gene's CFR, correlations and discovery flag.

    A discovery has a capture frequency rate (CFR) of at least `options.cutoff`, and a q-value,
    computed from the per-gene `p_values`, of at most `options.fdr`. Without `options.rounds`, a
    gene gets more than the initial rounds only while it can still become a discovery.
    `progress_fraction` is this plan's share of the progress.
    """
    round_count = options.rounds or INITIAL_ROUND_COUNT
    round_fraction = progress_fraction / (options.rounds or DEFAULT_ROUND_COUNT)
    tasks = [Task("signed", correlate_with_activity, (setup,))]  # It does not need the cache.
    setup = yield from setup.cache_correlations()
    tasks.append(Task("absolute", compute_bait_correlation, (setup,)))
    for rounds in (
        range(min(round_count, INITIAL_ROUND_COUNT)),
        range(INITIAL_ROUND_COUNT, round_count),
    ):
        fraction = round_fraction * len(rounds)
        tasks += build_round_tasks(setup, rounds, "captures", options.batch_rounds, fraction)
    results = yield tasks
    captures = results["captures"].copy()
    round_counts = np.full(setup.gene_count, round_count, np.int32)
    is_tested = ~np.isnan(p_values)
    q_value = np.full(setup.gene_count, np.nan)
    q_value[is_tested] = compute_q_values(p_values[is_tested])
    is_significant = (q_value <= options.fdr) & (captures >= 0)
    for start, stop in pairwise(() if options.rounds else _CHECKPOINTS):
        # If all later rounds capture it.
        max_cfr = (captures + DEFAULT_ROUND_COUNT - round_counts) / DEFAULT_ROUND_COUNT
        indices = np.flatnonzero((max_cfr >= options.cutoff) & is_significant)
        if not len(indices):
            break
        rounds = range(start, stop)
        fraction = round_fraction * len(rounds)
        tasks = build_round_tasks(setup, rounds, "extra", options.batch_rounds, fraction, indices)
        captures[indices] += (yield tasks)["extra"]
        round_counts[indices] = stop
    cfr = compute_cfr(captures, round_counts)
    is_discovery = (cfr >= options.cutoff) & is_significant
    adjusted, unadjusted = results["signed"]
    signs = compute_signs(select_stronger(adjusted, unadjusted))
    correlations = results["absolute"], adjusted, unadjusted
    return GeneScores(
        captures, round_counts, cfr, signs, *correlations, p_values, q_value, is_discovery
    )
