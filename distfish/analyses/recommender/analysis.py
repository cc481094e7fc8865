"""The specification of the Gene Recommender."""

from distfish.analyses.recommender.disclosure import remove_per_sample_values
from distfish.analyses.recommender.normalisation import NormalisedBuilder
from distfish.analyses.recommender.options import RecommenderMethodOptions, RecommendOptions
from distfish.analyses.recommender.schemas import TABLES
from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Stage, Workflow
from distfish.core.tasks import Plan, Tables, TissueInfo
from distfish.options.preparation import PreparationOptions

type Parameters = tuple[RecommenderMethodOptions, bool]
"""The options, and whether the tables include per-sample values."""


def build_workflow(options: RecommendOptions, _inputs: AnalysisInputs) -> Workflow[Parameters]:
    """Return the workflow of ``recommend``, which has a tissue stage and no overall stage."""
    preparation = options.select_group(PreparationOptions) if options.prepare else None
    builder = NormalisedBuilder(options.normalisation, preparation, options.variant == "paper")
    # Without `out`, results stay in the process that already has the expression values.
    parameters = (
        options.select_group(RecommenderMethodOptions),
        options.per_sample or options.out is None,
    )
    return Workflow(lambda _: parameters, Stage(builder, plan=plan_tissue))


def plan_tissue(
    parameters: Parameters, info: TissueInfo, bait_set: str, _aggregated: Tables
) -> Plan[Tables]:
    """Return a plan whose output is the recommender's tables for ``bait_set`` in one tissue.

    ``parameters`` has the options, and whether to keep the values of single samples in the tables.
    """
    from distfish.analyses.recommender.plans import plan_recommendation  # It loads Numba.

    options, has_per_sample_values = parameters
    tables = yield from plan_recommendation(info, bait_set, options)
    return tables if has_per_sample_values else remove_per_sample_values(tables, options.variant)


RECOMMEND = AnalysisSpec(
    "recommend", TABLES, build_workflow, presenter="recommender:RecommendPresenter"
)
