"""The probe, which tests whether a bait is fishable.

A bait that does not cluster apart from random genes would capture every candidate.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from distfish.analyses.fishing.profiles import PROFILES, compute_correlations
from distfish.analyses.fishing.rounds import RoundSampler, RoundSetup
from distfish.analyses.fishing.sample_blocks import measure_removed_share
from distfish.core.diagnostics import Diagnostic, make_diagnostic
from distfish.core.tasks import Arrays, Plan, Task
from distfish.preparation.activity import compute_bait_signs

if TYPE_CHECKING:
    from distfish.analyses.fishing.kernel import LastSubpool, RoundCounts

BAIT_SUBPOOL_COUNT = 200
RANDOM_BAIT_COUNT = 39
NULL_SUBPOOL_COUNT = 8
MIN_JACCARD = 0.5
MAX_P_VALUE = 0.05
_MIN_ADVISED_SAMPLES = 80
_MAX_DISPLAYED_GENES = 100

type ControlCache = dict[tuple[object, int], np.ndarray]
"""The output of `measure_random_baits`, by tissue and bait size. Bait sets of one size share it."""


class Clustering(NamedTuple):
    """How a bait clusters in random sub-pools.

    The statistics are medians, because k-means sometimes separates another module instead of even
    a strong bait.
    """

    jaccard: float
    tightness: float
    stay_rates: np.ndarray
    """For each bait gene, the fraction of sub-pools in which it is in the bait's cluster."""
    directions: np.ndarray
    """For each bait gene, −1 if it opposes the others, else 1."""
    subpool_indices: np.ndarray
    """The gene indices of one sub-pool, bait first."""
    points: np.ndarray
    """The embedding of that sub-pool, shape (eigenvectors, genes)."""
    labels: np.ndarray
    """The cluster of each gene of that sub-pool."""
    displayed_indices: np.ndarray
    """The gene indices of the bait genes with the highest stay rates."""
    correlations: np.ndarray
    """The correlation matrix of the genes `displayed_indices`."""
    removed_share: float
    """The fraction of the variance of the bait's activity that preparation removed."""


class ProbeResult(NamedTuple):
    """The clustering of a bait, and its comparison with random baits of the same size."""

    clustering: Clustering
    random_jaccard: float
    random_tightness: float
    p_value: float
    """The fraction of random baits whose Jaccard index is at least as high."""
    reason: tuple[Diagnostic, ...]
    """Why the bait is not fishable, and what to try; empty if it is."""

    @property
    def is_fishable(self) -> bool:
        return not self.reason


def _run_subpools(
    arrays: Arrays, setup: RoundSetup, subpool_count: int
) -> tuple[np.ndarray, RoundCounts, LastSubpool]:
    """Cluster the bait with each of about `subpool_count` random groups of genes (sub-pools).

    Return the indices of the genes that they were drawn from, the capture counts and cluster
    statistics, and the clustering of the last sub-pool.
    """
    sampler = RoundSampler(arrays, setup, subpool_count)
    round_count = math.ceil(subpool_count / sampler.subpool_count)
    output = sampler.run_rounds(range(round_count), math.ceil(subpool_count / round_count))
    return sampler.candidate_indices, *output


def measure_clustering(arrays: Arrays, setup: RoundSetup) -> Clustering:
    """Cluster the bait with `BAIT_SUBPOOL_COUNT` random groups of genes, and summarise that.

    The result has the median overlap (Jaccard index) of the bait with its cluster, how often each
    bait gene stayed in that cluster, and one example clustering for plots.
    """
    candidate_indices, counts, last_subpool = _run_subpools(arrays, setup, BAIT_SUBPOOL_COUNT)
    order = np.argsort(-counts.bait_captures, kind="stable")
    displayed_indices = np.sort(setup.bait_indices[order[:_MAX_DISPLAYED_GENES]])
    profiles = arrays[PROFILES]
    return Clustering(
        float(np.median(counts.jaccard)),
        float(np.median(counts.tightness)),
        counts.bait_captures / counts.jaccard.size,
        compute_bait_signs(profiles[setup.bait_indices]),
        np.r_[setup.bait_indices, candidate_indices][last_subpool.members],
        last_subpool.points,
        last_subpool.labels.astype(int),
        displayed_indices,
        compute_correlations(profiles[displayed_indices], profiles[displayed_indices]),
        measure_removed_share(arrays, setup.bait_indices, setup.get_sample_blocks(arrays)),
    )


def measure_random_baits(arrays: Arrays, setup: RoundSetup) -> np.ndarray:
    """Return the probe's null distribution: how random baits cluster among random genes.

    Each row is one random bait with the size of the bait of `setup`. The two columns are the
    medians of its Jaccard index with its cluster, and of that cluster's share of the total sum of
    squares (tightness).
    """
    statistics = np.empty((RANDOM_BAIT_COUNT, 2))
    for index in range(RANDOM_BAIT_COUNT):
        control = replace(setup, seed_keys=(setup.seed_keys[0], "random bait", index))
        indices = control.make_generator().choice(setup.gene_count, setup.bait_size, replace=False)
        control = replace(control, bait_indices=indices)
        _, counts, _ = _run_subpools(arrays, control, NULL_SUBPOOL_COUNT)
        statistics[index] = np.median(counts.jaccard), np.median(counts.tightness)
    return statistics


def probe_bait(setup: RoundSetup, controls: ControlCache) -> Plan[ProbeResult]:
    """Test whether the bait of `setup` is fishable: whether it clusters apart from random genes.

    The median Jaccard index of the bait and its cluster must reach `MIN_JACCARD`, and be
    significantly above that of random baits of the same size. Their results are read from, or added
    to, the cache `controls`.
    """
    cache_key = (setup.seed_keys[0], setup.bait_size)
    probe_setup = replace(setup, seed_keys=(*setup.seed_keys, "probe"))
    tasks = [Task("bait", measure_clustering, (probe_setup,))]
    if cache_key not in controls:
        tasks.append(Task("random", measure_random_baits, (setup,)))
    results = yield tasks
    null = controls.setdefault(cache_key, results.get("random", np.empty(0)))
    clustering: Clustering = results["bait"]
    p_value = (1 + np.sum(null[:, 0] >= clustering.jaccard)) / (1 + len(null))
    jaccard, tightness = np.median(null, axis=0)

    result = ProbeResult(clustering, float(jaccard), float(tightness), float(p_value), ())
    if clustering.jaccard < MIN_JACCARD or p_value > MAX_P_VALUE:
        return result._replace(reason=explain_unfishable(setup, result, setup.options.find_bait))
    return result


def explain_unfishable(
    setup: RoundSetup, result: ProbeResult, has_searched: bool
) -> tuple[Diagnostic, ...]:
    """Return diagnostics that say why the bait failed the probe `result`, and what to try.

    `has_searched` says whether the bait was already searched in vain for a fishable subset.
    """
    advice = "another --factors, or `distfish rank`"
    if not has_searched:
        advice = f"--find-bait (a tighter part of it), {advice}"
    if setup.sample_count < _MIN_ADVISED_SAMPLES:
        advice = f"more samples, {advice}"
    no_core = [make_diagnostic("no_core")] if has_searched else []
    return (
        diagnose_probe_failure(result),
        *no_core,
        make_diagnostic("probe_advice", alternatives=advice),
    )


def diagnose_probe_failure(result: ProbeResult) -> Diagnostic:
    """Return the note that the bait forms no cluster, with its and random baits' Jaccard index."""
    jaccard, random = result.clustering.jaccard, result.random_jaccard
    return make_diagnostic(
        "no_cluster", jaccard=jaccard, random_jaccard=random, minimum=MIN_JACCARD
    )
