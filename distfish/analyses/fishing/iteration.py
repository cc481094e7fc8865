"""Iterative GeneFishing: discoveries are added to the bait, which is fished again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from distfish.analyses.fishing.options import FishOptions
from distfish.analyses.fishing.probe import ControlCache, probe_bait
from distfish.analyses.fishing.profiles import PROFILES
from distfish.analyses.fishing.rounds import RoundSetup
from distfish.analyses.fishing.significance import GeneScores, fish_and_score
from distfish.core.limits import MAX_BAIT
from distfish.core.tasks import Arrays, Plan, await_task

MIN_AGREEMENT = 0.9
"""Iteration stops if `correlate_bait_components` of the initial and grown bait is below this."""


def correlate_bait_components(
    arrays: Arrays, initial_indices: np.ndarray, grown_indices: np.ndarray
) -> float:
    """Return the absolute correlation between the first principal components of two baits.

    The indices are the gene rows of the bait before and after discoveries were added to it. A value
    near 1 means that both baits follow the same expression pattern.
    """
    components = [
        np.linalg.svd(arrays[PROFILES][indices].astype(float), full_matrices=False)[2][0]
        for indices in (initial_indices, grown_indices)
    ]
    return float(abs(components[0] @ components[1]))


def run_iterations(
    setup: RoundSetup,
    scores: GeneScores,
    genes: pd.DataFrame,
    options: FishOptions,
    controls: ControlCache,
    progress_fraction: float,
) -> Plan[tuple[pd.DataFrame, str]]:
    """Repeatedly add the discoveries to the bait and fish again, up to `options.iterate` times.

    Return the added genes with their `iteration`, and the reason for stopping: "converged" (no new
    discovery), "limit" (too many iterations or bait genes), "unfishable", or "drift" (the last
    discoveries would change the bait's expression pattern, and are rejected).

    Iteration 0 is the run of `setup`, which gave `scores`. Every iteration keeps its q-values: a
    grown bait was chosen on the same data, so a test against it would be optimistic. `controls`
    caches the probe's random baits, and `progress_fraction` is this plan's share of the progress.
    """
    genes = genes.assign(direction=scores.direction)  # Always relative to the initial bait.

    def select_discoveries(scores: GeneScores, iteration: int) -> pd.DataFrame:
        """Return the rows of `genes` that are discoveries, with `iteration`, CFR and q-value."""
        table = genes.assign(iteration=iteration, cfr=scores.cfr, q_value=scores.q_value)
        return table[scores.discovery]

    additions = [select_discoveries(scores, 0)]
    bait_indices = np.union1d(setup.bait_indices, np.flatnonzero(scores.discovery))
    while scores.discovery.any():
        iteration = len(additions)
        if iteration > options.iterate or len(bait_indices) > min(MAX_BAIT, setup.gene_count / 10):
            return pd.concat(additions), "limit"
        seed_keys = (*setup.seed_keys, "iteration", iteration)
        grown_setup = replace(setup, bait_indices=bait_indices, seed_keys=seed_keys)
        if not (yield from probe_bait(grown_setup, controls)).is_fishable:
            return pd.concat(additions), "unfishable"
        fraction = progress_fraction / options.iterate
        scores = yield from fish_and_score(grown_setup, options, fraction, scores.p_value)
        bait_indices = np.union1d(bait_indices, np.flatnonzero(scores.discovery))
        if (
            yield from await_task(correlate_bait_components, setup.bait_indices, bait_indices)
        ) < MIN_AGREEMENT:
            return pd.concat(additions), "drift"
        additions.append(select_discoveries(scores, iteration))
    return pd.concat(additions), "converged"
