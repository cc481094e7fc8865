"""The specification of evaluation: rank, and measure how well each list recovers held-out genes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from distfish.analyses.common.score_tables import build_ranking_table
from distfish.analyses.evaluation.holdout import draw_baits, match_gene_sets
from distfish.analyses.evaluation.options import EvaluateOptions
from distfish.analyses.evaluation.overlap import LIST_LENGTHS, compute_overlap
from distfish.analyses.evaluation.recovery import build_recovery_tables
from distfish.analyses.evaluation.schemas import TABLES
from distfish.analyses.ranking import analysis as ranking
from distfish.analyses.ranking.plans import RankParameters, Scores, aggregate_tissues
from distfish.analyses.ranking.schemas import STATUS_DEFAULTS
from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Stage, Workflow
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex, format_examples
from distfish.core.schemas import TableReader
from distfish.core.tasks import Tables, derive_seed
from distfish.io.gene_names import add_approved_symbols
from distfish.io.gene_sets.baits import read_baits


def read_bait_sets(options: EvaluateOptions) -> dict[str, BaitSet]:
    """Return the bait sets of `options.bait`, or else a random subset of each gene set."""
    if options.bait is not None:
        return read_baits(options.bait)
    return draw_baits(read_baits(options.gene_sets), options.bait_size, options.seed)


def build_workflow(options: EvaluateOptions, inputs: AnalysisInputs) -> Workflow[RankParameters]:
    """Return the workflow that ranks genes and measures the recovery of held-out gene set members.

    It extends the workflow of ``rank`` with the baseline method ``control``, which ignores the
    bait, and stores recovery metrics and top genes instead of whole rankings. Raise `InputError` if
    no tissue has a held-out gene.
    """
    gene_sets = add_approved_symbols(read_baits(options.gene_sets), options.gene_names)
    targets = dict(sorted(match_gene_sets(inputs.bait_sets, gene_sets).items()))
    rank_options = options.model_copy(update={"gene_sets": None})
    base = ranking.build_workflow(rank_options, inputs, ["control"])
    _check_targets(targets, inputs)

    def get_parameters(bait_sets: Sequence[str]) -> RankParameters:
        """Return the ranking parameters for `bait_sets`, set to tabulate held-out gene recovery."""
        tabulate = partial(_tabulate_recovery, {name: targets[name] for name in bait_sets})
        parameters: RankParameters = base.get_parameters(bait_sets)
        return replace(parameters, tabulate=tabulate)

    stage_inputs = ranking.STAGE_INPUTS | {"top_genes": ["gene", "method", "rank"]}
    fingerprint = derive_seed(*((name, sorted(members.genes)) for name, members in targets.items()))
    return Workflow(
        get_parameters,
        tissue_stage=base.tissue_stage,
        overall_stage=Stage(inputs=stage_inputs, aggregate=_aggregate_with_overlap),
        derive_tables=_average_recovery,
        fingerprints={**base.fingerprints, "gene_sets": fingerprint},
    )


def _check_targets(targets: Mapping[str, BaitSet], inputs: AnalysisInputs) -> None:
    """Raise `InputError` if no tissue has a held-out gene: a gene set member outside its bait.

    `targets` has the whole gene set for each bait set name.
    """
    for tissue in inputs.tissues:
        for name, members in targets.items():
            bait_indices = tissue.index.match_bait(inputs.bait_sets[name]).rows
            if set(tissue.index.match_bait(members).rows) - set(bait_indices):
                return
    raise InputError(
        "The gene sets have no gene outside their bait that is in the matrix, which has "
        f"{format_examples(inputs.tissues[0].genes['gene'])}. --gene-sets takes whole sets, "
        "--bait a part of each."
    )


def _tabulate_recovery(
    targets: Mapping[str, BaitSet], bait_set: str, _tissue: str, genes: pd.DataFrame, scores: Scores
) -> Tables:
    """Return the tables of how well each method's `scores` recover the held-out genes.

    `genes` excludes the bait, so those that are in the gene set ``targets[bait_set]`` are held out.
    The tables are ``top_genes`` (each method's top 100) and, unless all or no genes are held out,
    ``recovery`` and ``recovery_curve``.
    """
    is_target = np.zeros(len(genes), bool)
    is_target[GeneIndex(genes).match_bait(targets[bait_set]).rows] = True
    top_genes = build_ranking_table(
        genes.assign(held_out=is_target), scores, max_rank=LIST_LENGTHS[-1]
    )
    return build_recovery_tables(pd.DataFrame(scores), is_target) | {"top_genes": top_genes}


def _aggregate_with_overlap(
    parameters: RankParameters, bait_set: str, tissues: Mapping[str, Tables]
) -> Tables:
    """Return the tables of `bait_set` over all tissues, from each tissue's tables in `tissues`.

    With several tissues, they include ``overlap``: the number of top genes that each pair shares.
    """
    output = aggregate_tissues(parameters, bait_set, tissues)
    top_genes = pd.concat(
        tables["top_genes"].assign(tissue=name) for name, tables in tissues.items()
    )
    overlaps = compute_overlap(top_genes)
    if len(overlaps):
        output["overlap"] = overlaps
    return output


def _average_recovery(reader: TableReader) -> Tables:
    """Return the table ``methods``: mean recovery metrics over bait sets, by tissue and method.

    Raise `InputError` if the run has no table ``recovery``, because no held-out gene was ranked.
    """
    if "recovery" not in reader.tables:
        raise InputError("Preparation dropped every held-out gene. See --min-expression.")
    groups = reader.read("recovery").drop(columns="bait_set").groupby(["tissue", "method"])
    return {"methods": groups.mean().assign(gene_sets=groups.size()).reset_index()}


EVALUATE = AnalysisSpec(
    "evaluate",
    TABLES,
    build_workflow,
    STATUS_DEFAULTS,
    read_bait_sets,
    presenter="evaluation:EvaluatePresenter",
)
