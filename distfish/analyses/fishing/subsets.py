"""Find the bait in a whole pathway: its tight, fishable subsets (the paper's Figure 1A).

Any long list has some genes that correlate. So a subset counts only if it is denser than what the
same search finds in random lists.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distfish.analyses.fishing.probe import ControlCache, ProbeResult, probe_bait
from distfish.analyses.fishing.profiles import NULL_QUANTILES, PROFILES, SCALE, compute_correlations
from distfish.analyses.fishing.rounds import RoundSetup
from distfish.core.tasks import Arrays, Plan, await_task
from distfish.core.variables import MEAN
from distfish.preparation.matching import draw_matched_genes

MIN_SUBSET_SIZE = 5
MAX_SUBSETS = 5
NULL_QUANTILE = 0.95
RANDOM_LIST_COUNT = 499
MAX_CORE_P_VALUE = 0.01
"""Stricter than usual: a false core brings hundreds of discoveries, and a sweep has many tests."""
PER_GENE_ERROR_FRACTION = 0.8
"""The fraction of `MAX_CORE_P_VALUE` that a pool spends on the search with per-gene thresholds."""
OUTSIDE_CORE_STATUS = "not in the subset"
"""The status of a bait gene that is outside the core."""
MAX_SLICE_FRACTION = 0.1
"""A core is a slice of its module if the bait set lists less than this fraction of the module."""
_BACKGROUND_GENE_COUNT = 500

type Groups = list[tuple[np.ndarray, float]]
"""Disjoint groups of bait genes, densest first: the gene indices and the p-value of each."""


class Subset(NamedTuple):
    """A probed subset of a bait, or the whole bait."""

    setup: RoundSetup
    probe_result: ProbeResult
    p_value: float
    """The fraction of random lists that have a subset as dense; NaN for the whole bait."""


def find_dense_groups(arrays: Arrays, setup: RoundSetup) -> Groups:
    """Return the groups of bait genes that are more tightly correlated than any in random lists.

    The result has the gene indices and the p-value of each group, tightest first. Pooled tissues
    are searched up to twice, and the searches divide the error rate: first with a chance level of
    correlation for each gene and, if that finds nothing, with one level for all genes, which also
    detects subsets of very large modules.
    """
    error_fraction = 1.0
    if NULL_QUANTILES in arrays:
        groups = _search_groups(arrays, setup, arrays[NULL_QUANTILES], PER_GENE_ERROR_FRACTION)
        if groups:
            return groups
        error_fraction = 1 - PER_GENE_ERROR_FRACTION
    thresholds = np.full(setup.gene_count, _estimate_threshold(arrays[PROFILES], setup), np.float32)
    return _search_groups(arrays, setup, thresholds, error_fraction)


def _search_groups(
    arrays: Arrays, setup: RoundSetup, thresholds: np.ndarray, error_rate_fraction: float
) -> Groups:
    """Return the gene indices and p-value of each significant, tightly correlated bait subset.

    `thresholds` has each gene's chance level of absolute correlation. In a graph of the bait genes,
    an edge weighs the absolute correlation minus the mean of the two thresholds. Up to
    `MAX_SUBSETS` disjoint dense subgraphs are extracted, and compared with the densest subgraph of
    random gene lists of similar expression. `error_rate_fraction` is this search's share of the
    error rate: p-values are divided by it, and must then be at most `MAX_CORE_P_VALUE`.
    """
    from distfish.analyses.fishing.kernel import peeling  # A cluster's driver needs no Numba.

    def find_densest(indices: np.ndarray) -> tuple[np.ndarray, float]:
        """Return a mask of the most tightly correlated subset of `indices`, and its density.

        The density is the mean, over its genes, of their summed absolute correlations with each
        other in excess of `thresholds`. The mask is all False if no subset has a positive one.
        """
        rows = arrays[PROFILES][indices] / np.float32(SCALE)
        excess = np.abs(rows @ rows.T) - (thresholds[indices, None] + thresholds[indices]) / 2
        np.fill_diagonal(excess, 0)
        is_member, density = peeling.find_densest_subgraph(excess, MIN_SUBSET_SIZE)
        return is_member, density

    groups, densities = [], []
    remaining_indices = setup.bait_indices
    for _ in range(MAX_SUBSETS):
        is_member, density = find_densest(remaining_indices)
        if not is_member.any():
            break
        groups.append(remaining_indices[is_member])
        densities.append(density)
        remaining_indices = remaining_indices[~is_member]

    as_dense_counts = np.full(len(groups), 1)  # The bait itself counts as one list.
    max_count = round(error_rate_fraction * MAX_CORE_P_VALUE * (RANDOM_LIST_COUNT + 1))
    order = np.argsort(arrays[MEAN], kind="stable")
    generator = setup.make_generator("lists")
    for indices in draw_matched_genes(order, setup.bait_indices, RANDOM_LIST_COUNT, generator):
        if (as_dense_counts > max_count).all():
            return []
        as_dense_counts += find_densest(indices)[1] >= np.array(densities)
    p_values = as_dense_counts / (RANDOM_LIST_COUNT + 1) / error_rate_fraction
    return [(groups[i], p_values[i]) for i in np.flatnonzero(as_dense_counts <= max_count)]


def _estimate_threshold(profiles: np.ndarray, setup: RoundSetup) -> float:
    """Return the chance level of the absolute correlation of a bait gene with another gene.

    It is the quantile `NULL_QUANTILE` over random genes outside the bait, or 1 if there are none.
    """
    candidates = np.setdiff1d(np.arange(setup.gene_count), setup.bait_indices)
    background = setup.make_generator("background").permutation(candidates)[:_BACKGROUND_GENE_COUNT]
    null = np.abs(compute_correlations(profiles[setup.bait_indices], profiles[background]))
    return float(np.quantile(null, NULL_QUANTILE)) if null.size else 1.0


def find_fishable_subsets(setup: RoundSetup, controls: ControlCache) -> Plan[list[Subset]]:
    """Return the tightly co-expressed subsets (cores) of the bait that pass the probe.

    The tightest is first. The probe tests whether a subset forms its own cluster among random
    genes, and `controls` caches its results for random baits.
    """
    subsets = []
    for indices, p_value in (yield from await_task(find_dense_groups, setup)):
        subset_setup = replace(setup, bait_indices=indices)
        result = yield from probe_bait(subset_setup, controls)
        if result.is_fishable:
            subsets.append(Subset(subset_setup, result, p_value))
    return subsets


def measure_enclosing_module(bait_indices: np.ndarray, module_indices: np.ndarray) -> int:
    """Return the size of the discovered module if it barely overlaps the bait set, or else 0.

    `module_indices` are the bait genes that were fished with, and their discoveries. `bait_indices`
    is the whole bait set. The overlap is too small for the module to represent the set if it is
    below both `MAX_SLICE_FRACTION` of the module and half of the set.

    >>> measure_enclosing_module(np.arange(100), np.r_[0:5, 200:500])
    305
    >>> measure_enclosing_module(np.arange(100), np.r_[0:40, 200:500])
    0
    """
    listed_count = np.isin(bait_indices, module_indices).sum()
    is_slice = listed_count < min(MAX_SLICE_FRACTION * len(module_indices), len(bait_indices) / 2)
    return len(module_indices) if is_slice else 0
