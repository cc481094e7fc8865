"""The specification of comparison: test the bait in each tissue, then contrast the tissues."""

from collections.abc import Mapping

import pandas as pd

from distfish.analyses.bait_table import build_bait_table
from distfish.analyses.comparison import statistics
from distfish.analyses.comparison.builders import ComparisonBuilder, JointBuilder, build_part
from distfish.analyses.comparison.options import CompareOptions
from distfish.analyses.comparison.schemas import STATUS_DEFAULTS, TABLES
from distfish.analyses.comparison.tables import build_contrasts
from distfish.analyses.gene_ids import check_shared_gene_ids
from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Pooling, Stage, Workflow
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.core.schemas import STATUS
from distfish.core.tasks import Plan, Tables, TissueInfo, await_task, derive_seed
from distfish.options.preparation import PreparationOptions


def build_workflow(options: CompareOptions, inputs: AnalysisInputs) -> Workflow[CompareOptions]:
    """Check that the tissues can be compared, and return the two stages of ``compare``."""
    _check_tissue_names(inputs.tissue_names, options.reference)
    check_shared_gene_ids(inputs, "bait")
    return Workflow(
        get_parameters=lambda _: options,
        tissue_stage=Stage(
            ComparisonBuilder(options.select_group(PreparationOptions)), plan=plan_tissue
        ),
        overall_stage=Stage(JointBuilder(), {"bait": None}, concat_inputs, plan_contrasts),
        pooling=Pooling(lambda _options, _info: await_task(build_part)),
    )


def _check_tissue_names(names: list[str], reference: str | None) -> None:
    """Raise ``InputError`` unless ``names`` has two or more tissues, including ``reference``."""
    if len(names) < 2:
        raise InputError(
            f"A comparison needs two tissues or conditions, but only {names[0]!r} can be used. "
            "Give a second matrix, split one with --samples and --tissue-column, or lower "
            "--min-samples."
        )
    if reference is not None and reference not in names:
        raise InputError(
            f"--reference is {reference!r}, but the usable tissues are "
            f"{format_examples(names, 60)}."
        )


def plan_tissue(
    options: CompareOptions, info: TissueInfo, bait_set: str, _aggregated: Tables
) -> Plan[Tables]:
    """Return a plan that tests whether ``bait_set`` is more co-expressed than random gene lists.

    Its output is the tissue's status row, with the p-value and degrees of freedom, and the table
    ``bait``. It raises ``InputError`` if every gene is bait.
    """
    bait_indices = info.bait_sets[bait_set].indices
    if len(bait_indices) == len(info.genes):
        raise InputError("Every gene is bait, so there is no partner to compare.")
    seed = derive_seed(options.seed, info.tissue, bait_set, "matched")
    p_value = yield from await_task(statistics.compute_coherence_p_value, bait_indices, seed)
    status = {
        "coherence_p_value": p_value,
        "coherent": p_value <= statistics.MAX_P_VALUE,
        "freedom": len(info.samples) - info.attributes["dimensions_removed"],
    }
    return {STATUS: pd.DataFrame([status]), "bait": build_bait_table(info, bait_set)}


def concat_inputs(
    _options: CompareOptions, _bait_set: str, tissues: Mapping[str, Tables]
) -> Tables:
    """Concatenate the status rows and the bait tables of all ``tissues``, with a tissue column."""
    return {
        name: pd.concat(tables[name].assign(tissue=tissue) for tissue, tables in tissues.items())
        for name in (STATUS, "bait")
    }


def plan_contrasts(
    options: CompareOptions, info: TissueInfo, _bait_set: str, aggregated: Tables
) -> Plan[Tables]:
    """Return a plan that compares the tissues' co-expression with the bait, in one task.

    ``aggregated`` has all tissues' rows of ``tissues`` and ``bait``. The output is the tables
    ``contrasts`` (a row for each comparison) and ``differences`` (a row for each gene in each).
    """
    arguments = info.genes, info.attributes["tissues"], aggregated, options.reference, options.fdr
    return await_task(build_contrasts, *arguments)


COMPARE = AnalysisSpec(
    "compare", TABLES, build_workflow, STATUS_DEFAULTS, presenter="comparison:ComparePresenter"
)
