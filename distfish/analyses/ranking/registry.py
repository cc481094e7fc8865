"""The ranking methods by name, and the plan that runs several on one bait set in one tissue.

To add a method, add its name to `options.BaseMethod` and write a module of that name here,
with ``derive_arrays(residuals)``, ``score_genes(arrays, bait_indices)`` and optionally `CITATION`.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from distfish.analyses import recommender
from distfish.analyses.common import consensus
from distfish.analyses.common.derived import DerivedBuilder
from distfish.analyses.fishing import PAPER
from distfish.analyses.fishing.options import SubpoolOptions
from distfish.analyses.fishing.profiles import FishingBuilder
from distfish.analyses.fishing.rounds import RoundSetup, build_round_tasks
from distfish.analyses.fishing.significance import (
    compute_bait_correlation,
    correlate_with_activity,
    flag_demoted_genes,
)
from distfish.analyses.ranking import association, control, topomap, wgcna
from distfish.analyses.ranking.options import RankOptions
from distfish.analyses.recommender.normalisation import NormalisedBuilder
from distfish.core.tasks import Arrays, DatasetBuilder, Plan, Task, TissueInfo, await_task
from distfish.core.variables import DeclaredArrays
from distfish.options.preparation import PreparationOptions
from distfish.preparation.activity import compute_signs, select_stronger

type Scorer = Callable[[Arrays, np.ndarray], np.ndarray]
"""From a dataset's arrays and the bait's gene indices to a score for each gene."""

_CITATIONS = {
    "fishing": PAPER,
    "recommender": recommender.PAPER,
    **dict.fromkeys(["consensus", "mean", "median", "max"], ""),
}


class Method(NamedTuple):
    """A way to score the genes of one tissue."""

    builder: DatasetBuilder
    plan: Callable[[TissueInfo, str], Plan[np.ndarray]]
    """``plan(info, bait_set)`` returns each gene's score: higher is better, and NaN is no score."""


def make_method(name: str, options: RankOptions, network_scores: pd.DataFrame | None) -> Method:
    """Return the dataset builder and the scoring plan of the ranking method `name`.

    `network_scores`, genes × bait sets, are precomputed for the method ``network``, which alone
    reads them.
    """
    preparation = options.select_group(PreparationOptions)
    make_builder = partial(DerivedBuilder, preparation)
    if name == "fishing":
        return Method(FishingBuilder(preparation), partial(_plan_fishing, options))
    if name == "recommender":
        return Method(NormalisedBuilder(preparation=preparation), _plan_recommender)
    if name == "network":
        return Method(make_builder(_derive_nothing), partial(_plan_network, network_scores))
    if name == "consensus":
        return Method(
            consensus.make_builder(preparation), partial(_plan_scorer, consensus.score_genes)
        )
    if name in association.SUMMARIES:
        builder = make_builder(association.derive_arrays, takes_profiles=True)
        return Method(builder, partial(_plan_scorer, partial(association.score_genes, name)))
    module = _import_method(name)
    wgcna_arguments = (options.soft_power, options.min_module_size)
    custom_builders = {
        "control": make_builder(control.derive_arrays, takes_profiles=True),
        "topomap": make_builder(topomap.derive_arrays, (options.seed,)),
        "wgcna": make_builder(wgcna.derive_arrays, wgcna_arguments, wgcna.PAIR_BYTES),
    }
    builder = custom_builders.get(name, make_builder(module.derive_arrays))
    return Method(builder, partial(_plan_scorer, module.score_genes))


def get_citations(method_names: Collection[str]) -> list[str]:
    """Return the distinct citations of the named methods. Some methods have none."""
    citations = (
        _CITATIONS[name] if name in _CITATIONS else getattr(_import_method(name), "CITATION", "")
        for name in method_names
    )
    return list(dict.fromkeys(filter(None, citations)))


def _import_method(name: str) -> ModuleType:
    """Import and return the module of this package that implements the ranking method `name`."""
    return import_module(f"{__package__}.{name}")


def plan_scores(
    info: TissueInfo, bait_set: str, methods: Mapping[str, Method], fused: Collection[str]
) -> Plan[dict[str, np.ndarray]]:
    """Run the plan of each of `methods` in one tissue, and return the genes' scores by method.

    `fused` names methods whose rankings are also combined into one, under the key ``fusion``. Its
    score is -log Q, where Q is the probability that random ranks are all as good as the gene's.
    """
    scores = {}
    for name, method in methods.items():
        scores[name] = (yield from method.plan(info, bait_set)).astype(np.float64)
    if fused:
        from distfish.analyses.ranking import fusion  # It loads Numba.

        sources = np.column_stack([scores[name] for name in sorted(fused)])
        sources[info.bait_sets[bait_set].indices] = np.nan
        # A method that lacks a gene ranks it last, so that all Qs of a tissue are comparable.
        log_q = fusion.compute_log_q(np.nan_to_num(fusion.compute_rank_ratios(sources), nan=1.0))
        scores["fusion"] = np.where(np.isnan(sources).all(axis=1), np.nan, -log_q)
    return scores


def _plan_scorer(scorer: Scorer, info: TissueInfo, bait_set: str) -> Plan[np.ndarray]:
    """Run `scorer` as one task where the dataset is, so that only its scores are transferred."""
    return await_task(scorer, info.bait_sets[bait_set].indices)


def _plan_fishing(options: RankOptions, info: TissueInfo, bait_set: str) -> Plan[np.ndarray]:
    """Run fishing rounds for `bait_set`, even if it is not tightly clustered; return gene scores.

    A score is the gene's capture frequency rate, with ties broken by its mean absolute correlation
    with the bait. In single cells, genes that oppose the bait rank last. This is the order of
    ``fish --force``.
    """
    subpool_options = SubpoolOptions.parse({"alpha": options.alpha, "seed": options.seed})
    setup = RoundSetup.from_info(info, bait_set, subpool_options)
    results = yield [
        *build_round_tasks(setup, options.rounds, "captures", options.batch_rounds, 1.0),
        Task("correlation", compute_bait_correlation, (setup,)),
        Task("signed", correlate_with_activity, (setup,)),
    ]
    scores = (results["captures"] + results["correlation"] / 2) / options.rounds
    return np.asarray(
        scores - 2 * flag_demoted_genes(compute_signs(select_stronger(*results["signed"])), info)
    )


def _plan_recommender(info: TissueInfo, bait_set: str) -> Plan[np.ndarray]:
    """Return the Gene Recommender's score of each gene."""
    from distfish.analyses.recommender.plans import plan_gene_scores  # It loads Numba.

    return plan_gene_scores(info, info.bait_sets[bait_set].indices)


def _derive_nothing(_residuals: np.ndarray) -> DeclaredArrays:
    """Return no arrays, for a method that needs only the tissue's gene list."""
    return {}


def _plan_network(scores: pd.DataFrame, info: TissueInfo, bait_set: str) -> Plan[np.ndarray]:
    """Look up the tissue's genes in the precomputed `scores`, genes × bait sets."""
    yield []
    return np.asarray(scores[bait_set].reindex(info.genes["gene"]))
