"""The specification of ranking."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from distfish.analyses.common import joined
from distfish.analyses.gene_ids import check_shared_gene_ids
from distfish.analyses.ranking.builders import make_ranking_builder
from distfish.analyses.ranking.library import MIN_BAIT_SETS, LibraryParameters, rank_batch
from distfish.analyses.ranking.plans import RankParameters, aggregate_tissues, plan_tissue
from distfish.analyses.ranking.schemas import STATUS_DEFAULTS, TABLES
from distfish.analyses.ranking.tables import OVERALL_METHODS
from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Pooling, Stage, Workflow
from distfish.core.tasks import DatasetBuilder, await_task, derive_seed
from distfish.io.gene_sets.network import EdgeList
from distfish.io.gene_sets.rankings import read_ranking

STAGE_INPUTS = dict.fromkeys(["coherence", "support", "left_out_support"])
_MAX_SCORES_PER_BATCH = 10_000_000
_MAX_BATCH_SIZE = 32


def build_workflow(
    options: Any, inputs: AnalysisInputs, extra_methods: Sequence[str] = ()
) -> Workflow[Any]:
    """Return the workflow that ranks by ``options.method`` and ``extra_methods``."""
    reported = sorted({*options.method, *extra_methods})
    if set(reported) & set(OVERALL_METHODS):
        check_shared_gene_ids(inputs, "support")
    user_rankings, network, fingerprints = _read_user_evidence(options, inputs)
    fused = set(options.fuse) if "fusion" in reported else set()
    task_options = options.model_copy(update={"ranking": (), "network_ids": None})
    parameters = RankParameters(task_options, reported, fused, user_rankings, network)
    builder = make_ranking_builder(parameters.get_methods(), options, parameters.needs_directions)

    if reported == ["consensus"]:
        stores_support = options.support
        if stores_support is None:
            earlier = inputs.earlier_run.manifest["parameters"] if inputs.earlier_run else {}
            stores_support = earlier.get("support", len(inputs.bait_sets) < MIN_BAIT_SETS)
        fingerprints["support"] = stores_support
        if not stores_support:
            workflow = _build_library_workflow(options, inputs, builder)
            return replace(workflow, fingerprints=fingerprints)

    def get_parameters(bait_sets: Sequence[str]) -> RankParameters:
        """Return the ranking parameters, with any network scores restricted to `bait_sets`."""
        if network is None:
            return parameters
        return replace(parameters, network=network[list(bait_sets)])

    return Workflow(
        get_parameters,
        tissue_stage=Stage(builder, plan=plan_tissue),
        overall_stage=Stage(inputs=STAGE_INPUTS, aggregate=aggregate_tissues),
        fingerprints=fingerprints,
    )


def _build_library_workflow(
    options: Any, inputs: AnalysisInputs, builder: DatasetBuilder
) -> Workflow[LibraryParameters]:
    """Return the workflow that ranks many bait sets by ``consensus``, storing no tissue's scores.

    `builder` builds each tissue's dataset. The datasets are joined into one, in which each batch of
    bait sets is scored by matrix products.
    """

    def get_parameters(names: Sequence[str]) -> LibraryParameters:
        """Return how many genes each of the bait sets `names` needs in a tissue, and the seed."""
        minimums = {
            name: options.get_min_match_count(len(inputs.bait_sets[name])) for name in names
        }
        return minimums, options.seed

    score_count = max(tissue.gene_count for tissue in inputs.tissues) * len(inputs.tissue_names)
    batch_size = max(1, min(_MAX_BATCH_SIZE, _MAX_SCORES_PER_BATCH // score_count))
    pool_builder = joined.ConsensusBuilder(options.seed)
    return Workflow(
        get_parameters,
        tissue_stage=Stage(builder),
        overall_stage=Stage(pool_builder, run_batch=rank_batch, batch_size=batch_size),
        pooling=Pooling(lambda _parameters, _info: await_task(joined.extract_part)),
    )


def _read_user_evidence(
    options: Any, inputs: AnalysisInputs
) -> tuple[list[pd.Series], pd.DataFrame | None, dict[str, Any]]:
    """Read the user's rankings and network; return (rankings, network scores, fingerprints).

    The network scores are genes × bait sets, or None without a network. The fingerprints are hashes
    of these inputs, which a resumed run must match. Raise `InputError` if the method ``fusion``
    would combine too many tissues and rankings.
    """
    genes = pd.DataFrame()
    if options.ranking or options.network is not None:
        genes = pd.concat(tissue.genes for tissue in inputs.tissues)
        genes = genes.drop_duplicates("gene", ignore_index=True)
    rankings = [read_ranking(source, genes) for source in options.ranking]
    fingerprints: dict[str, Any] = {
        "ranking": [derive_seed(*sorted(scores.items())) for scores in rankings]
    }
    if "fusion" in options.method:
        from distfish.analyses.ranking.fusion import check_source_count  # It loads Numba.

        check_source_count(len(inputs.tissue_names) + len(rankings))
    if options.network is None:
        return rankings, None, fingerprints

    from distfish.analyses.ranking.network import score_network  # It loads SciPy.

    edges = EdgeList(options.network, options.network_ids)
    network = score_network(edges, genes, inputs.bait_sets)
    return rankings, network, fingerprints | {"network": edges.fingerprint}


RANK = AnalysisSpec(
    "rank", TABLES, build_workflow, STATUS_DEFAULTS, presenter="ranking:RankPresenter"
)
