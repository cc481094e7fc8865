"""The specifications of GeneFishing and of its probe."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import pandas as pd

from distfish.analyses.fishing.cores import select_comparable_tissues
from distfish.analyses.fishing.differences import classify_patterns
from distfish.analyses.fishing.options import FishOptions, ProbeOptions
from distfish.analyses.fishing.pathways.known import KnownSets, mark_discoveries
from distfish.analyses.fishing.pathways.overview import load_overview
from distfish.analyses.fishing.plans import fish_tissue, make_empty_cfr_table, probe_tissue
from distfish.analyses.fishing.pooling import plans as pooling
from distfish.analyses.fishing.pooling.builder import PoolBuilder, extract_part
from distfish.analyses.fishing.probe import ControlCache
from distfish.analyses.fishing.profiles import FishingBuilder
from distfish.analyses.fishing.schemas import PROBE_TABLES, STATUS_DEFAULTS, TABLES
from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Pooling, Stage, Workflow
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet
from distfish.core.modality import Modality, get_modality
from distfish.core.schemas import BAIT_SETS, STATUS, Status, TableReader
from distfish.core.tasks import Arrays, Plan, Tables, TissueInfo, await_task, derive_seed
from distfish.io.gene_names import add_approved_symbols
from distfish.io.gene_sets.baits import read_baits, write_gmt
from distfish.options.preparation import PreparationOptions

_PATTERN_INPUTS = {
    "bait": ["gene", "status"],
    "cfr": ["gene", "direction", "activity_correlation", "q_value", "discovery"],
}


class Parameters[Options](NamedTuple):
    """What the stages' functions receive from the workflow."""

    options: Options
    controls: ControlCache
    """A cache of the probe's random controls, which the plans of one process share."""


def build_fish_workflow(
    options: FishOptions, inputs: AnalysisInputs
) -> Workflow[Parameters[FishOptions]]:
    """Return the workflow of `fish` and `sweep`: fish in each tissue, and then in their pool.

    Read the gene sets of `--known`. Raise InputError if they match no gene of a tissue, or if
    `--pool=only` is set with a single tissue.
    """
    can_pool = len(inputs.tissue_names) > 1
    if options.pool == "only" and not can_pool:
        raise InputError("--pool=only needs two tissues or more.")

    known_sets = None
    derived_from = {}
    if options.known is not None:
        sets = add_approved_symbols(read_baits(options.known), options.gene_names)
        known_sets = KnownSets(sets)
        known_sets.check_gene_ids({tissue.name: tissue.genes for tissue in inputs.tissues})
        content = sorted((name, sorted(genes.spellings)) for name, genes in sets.items())
        derived_from["known"] = {"gene_sets": len(sets), "fingerprint": derive_seed(*content)}

    def plan_part(_parameters: object, info: TissueInfo) -> Plan[Arrays]:
        """Return a plan that extracts, in one task, the tissue's arrays that the pool needs."""
        return await_task(extract_part, len(info.samples), get_modality(info.attributes), can_pool)

    parameters = Parameters(options.model_copy(update={"known": None}), {})
    builder = FishingBuilder(options.select_group(PreparationOptions), options.correlation)
    pool_builder = PoolBuilder(options.seed, inputs.core_count)
    return Workflow(
        get_parameters=lambda _: parameters,
        tissue_stage=Stage(builder, plan=plan_tissue),
        overall_stage=Stage(pool_builder, _PATTERN_INPUTS, aggregate_tissues, plan_pooled),
        pooling=None if options.pool == "no" else Pooling(plan_part, _select_pooled_bait_sets),
        derive_tables=partial(derive_pathway_tables, known_sets),
        derived_from=derived_from,
    )


def plan_tissue(
    parameters: Parameters[FishOptions], info: TissueInfo, bait_set: str, _aggregated: Tables
) -> Plan[Tables]:
    """Fish `bait_set` in one tissue, or only record its status if `--pool=only` is set."""
    options, controls = parameters
    if options.pool == "only":
        status = pd.DataFrame({"status": [Status.POOLED.value]})
        return {"cfr": make_empty_cfr_table(info, options), STATUS: status}
    return (yield from fish_tissue(info, bait_set, options, controls))


def aggregate_tissues(
    parameters: Parameters[FishOptions], bait_set: str, tissues: Mapping[str, Tables]
) -> Tables:
    """Return the tables that summarise `bait_set` over the stored tables of its `tissues`.

    `bait_sets`, the summary row, is included only if there is a single tissue. `patterns`, which
    classifies each discovery as shared or tissue-specific, is included if there are discoveries.
    """
    status = pd.concat({name: tables[STATUS] for name, tables in tissues.items()}).droplevel(1)
    output = {BAIT_SETS: pooling.build_bait_set_row(status, 1)} if len(status) == 1 else {}
    status = select_comparable_tissues(status.assign(bait_set=bait_set))
    if not status["discoveries"].any():
        return output
    cfr = pd.concat(tissues[name]["cfr"].assign(tissue=name) for name in status.index)
    used_genes = {
        name: set(tissues[name]["bait"].query("status == 'used'")["gene"]) for name in status.index
    }
    # Metacells raise correlations by an amount that depends on their size, which prevents tests.
    is_comparable = status["modality"].map(lambda name: Modality(name).has_independent_columns)
    freedom = status["freedom"].where(is_comparable, 0)
    output["patterns"] = classify_patterns(cfr, freedom, used_genes, parameters.options.fdr)
    return output


def plan_pooled(
    parameters: Parameters[FishOptions], info: TissueInfo, bait_set: str, aggregated: Tables
) -> Plan[Tables]:
    """Fish `bait_set` in the pooled tissues, or rank genes for it if it is not fishable.

    Return `aggregated`, the tables computed from the single tissues, with the new tables added.
    """
    return pooling.fish_or_rank(info, bait_set, aggregated, parameters.options, parameters.controls)


def _select_pooled_bait_sets(status: pd.DataFrame) -> set[str]:
    """Return the names of the bait sets for which the pooled stage must run.

    `status` has a row for each bait set and tissue. A set is selected if it has several rows, or if
    it is not fishable in its only tissue, in which case that stage may rank genes instead.
    """
    return set(status["bait_set"][status["bait_set"].duplicated() | ~status["fishable"]])


def derive_pathway_tables(known_sets: KnownSets | None, reader: TableReader) -> Tables:
    """Return the tables that are computed from the whole stored fishing run.

    `overview` compares the bait sets, if there are several. `known` labels each discovery as known
    or new, if there are `known_sets`. A run without the table `cfr` gets neither.
    """
    tables = {}
    if "cfr" in reader.tables:
        if len(reader.manifest["bait_sets"]) > 1:
            tables["overview"] = load_overview(reader)
        if known_sets is not None:
            tables["known"] = mark_discoveries(reader, known_sets)
    return tables


def build_probe_workflow(
    options: ProbeOptions, _inputs: AnalysisInputs
) -> Workflow[Parameters[ProbeOptions]]:
    """Return the single stage of `probe`, and the export of its subsets if `--gmt` is set."""

    def export_subsets(reader: TableReader) -> Tables:
        """Write each fishable subset of a bait to the GMT file `options.gmt`, and return `{}`."""
        subsets = []
        if "subsets" in reader.tables:
            for key, rows in reader.read("subsets").groupby(["bait_set", "tissue", "subset"]):
                subsets.append(BaitSet.from_names("_".join(map(str, key)), rows["gene"]))
        write_gmt(subsets, options.gmt)
        return {}

    parameters = Parameters(options, {})
    builder = FishingBuilder(options.select_group(PreparationOptions), options.correlation)
    return Workflow(
        get_parameters=lambda _: parameters,
        tissue_stage=Stage(builder, plan=plan_probe),
        derive_tables=None if options.gmt is None else export_subsets,
    )


def plan_probe(
    parameters: Parameters[ProbeOptions], info: TissueInfo, bait_set: str, _aggregated: Tables
) -> Plan[Tables]:
    """Return a plan that tests whether `bait_set`, or a subset, is fishable in one tissue."""
    return probe_tissue(info, bait_set, parameters.options, parameters.controls)


_make_spec = partial(AnalysisSpec, status=STATUS_DEFAULTS)
FISH = _make_spec("fish", TABLES, build_fish_workflow, presenter="fishing.presenter:FishPresenter")
PROBE = _make_spec(
    "probe", PROBE_TABLES, build_probe_workflow, presenter="fishing.presenter:ProbePresenter"
)
