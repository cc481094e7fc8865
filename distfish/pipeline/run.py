"""Run an analysis from start to end: open its store, run its stages, and derive its tables."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Workflow
from distfish.atlas.rereading import reread_tissues
from distfish.atlas.sources import redact_selections
from distfish.core.errors import StoreError
from distfish.core.schemas import OVERALL
from distfish.core.tissue import Tissue
from distfish.engine.fork_guard import delay_forks
from distfish.engine.resources import get_core_limit
from distfish.options.execution import ExecutionOptions
from distfish.options.reading import ReadOptions
from distfish.pipeline.context import RunContext
from distfish.pipeline.pool import PartCache
from distfish.pipeline.stages import StageRunner
from distfish.results import Results
from distfish.store.directory import StorageDirectory
from distfish.store.manifest import build_manifest, read_manifest
from distfish.store.memory import MemoryStore
from distfish.store.reader import DirectoryReader, ResultReader
from distfish.store.run import open_run
from distfish.store.writer import ResultWriter
from distfish.system.files import redact_value
from distfish.system.temporary import create_temporary_directory

MAX_ROWS_IN_MEMORY = 20_000_000
"""Genes × pairs. A larger run without ``out`` is stored in a temporary directory."""
_UNRECORDED_OPTIONS = ("bait", "out", "gmt", "known")
_CONTEXT_OPTIONS = ExecutionOptions.model_fields.keys() | ReadOptions.model_fields.keys()
"""The options that may differ when a run is continued. Tissues have fingerprints instead."""


def open_output_directory(out: Any) -> StorageDirectory | None:
    """Return the directory ``out``, or None if that is None. It is not created.

    Raise ``StoreError`` if it holds anything but a run.
    """
    if out is None:
        return None
    directory = StorageDirectory(out)
    read_manifest(directory)
    return directory


def run_analysis(
    spec: AnalysisSpec, context: RunContext, directory: StorageDirectory | None
) -> Results:
    """Run the analysis ``spec`` on the tissues and bait sets of ``context``; return its results.

    Store them in ``directory``, and compute only what an earlier run there lacks. If it is None,
    keep them in memory or in a temporary directory.
    """
    workflow = _build_workflow(spec, context, directory)
    earlier_tissues: list[Tissue] = []

    def read_earlier_tissues(writer: ResultWriter) -> None:
        """Add to ``earlier_tissues`` those of the resumed run that must be read again to pool."""
        earlier_tissues.extend(_open_earlier_tissues(stack, workflow, context, writer))

    with ExitStack() as stack:
        writer, reader = _open_result_store(
            stack, spec, workflow, context, directory, read_earlier_tissues
        )
        context = replace(context, earlier_tissues=earlier_tissues).with_atlas_filled()
        parts_directory = None
        if reader.directory is not None and workflow.pooling is not None:
            parts_directory = stack.enter_context(create_temporary_directory())
        parts = PartCache(parts_directory, workflow.tissue_stage.builder)
        runner = StageRunner(spec, workflow, context, writer, reader, parts)
        runner.run_tissue_stage()
        runner.run_overall_stage()
        _store_derived_tables(workflow, writer, reader)
    return Results(reader if reader.directory is None else DirectoryReader(reader.directory))


def _build_workflow(
    spec: AnalysisSpec, context: RunContext, directory: StorageDirectory | None
) -> Workflow[Any]:
    """Return the stages of ``spec`` for ``context`` and any earlier run in ``directory``."""
    earlier_run = None
    if directory is not None:
        with suppress(StoreError):
            earlier_run = DirectoryReader(directory)
    # The options are sent to tasks, which have no use for these tables.
    options = context.options.model_copy(update=dict.fromkeys(["bait", "samples", "id_map"]))
    core_count = options.workers or get_core_limit()
    inputs = AnalysisInputs(context.ready_tissues, context.bait_sets, earlier_run, core_count)
    return spec.build_workflow(options, inputs)


def _open_result_store(
    stack: ExitStack,
    spec: AnalysisSpec,
    workflow: Workflow[Any],
    context: RunContext,
    directory: StorageDirectory | None,
    before_resume: Callable[[ResultWriter], None],
) -> tuple[ResultWriter | MemoryStore, ResultReader]:
    """Return a writer and a reader of the run in ``directory``, open until ``stack`` closes.

    If ``directory`` is None, use memory or, for a large or batched run, a temporary directory.
    ``before_resume`` is called with the writer before an earlier run is continued.
    """
    manifest = _build_manifest(spec, workflow, context)
    if directory is None:
        row_count = len(context.bait_sets) * sum(
            len(tissue.genes) for tissue in context.ready_tissues
        )
        if row_count <= MAX_ROWS_IN_MEMORY and not workflow.is_batched:
            store = MemoryStore(manifest, spec.tables)
            return store, store
        directory = StorageDirectory.temporary()
    writer = open_run(directory, manifest, spec.tables, before_resume)
    return stack.enter_context(writer), DirectoryReader(directory)


def _build_manifest(
    spec: AnalysisSpec, workflow: Workflow[Any], context: RunContext
) -> dict[str, Any]:
    """Return the content of ``_run.json`` for this call, with credentials redacted.

    It records the options, the tissues' fingerprints, the bait genes and, if ``workflow`` pools,
    the tissues' sources. Options that may change on resuming are kept apart from the others.
    """
    parameters: dict[str, Any] = {}
    context_options: dict[str, Any] = {}
    for name, value in context.options:
        if name in _CONTEXT_OPTIONS:
            context_options[name] = redact_value(value)
        elif name not in _UNRECORDED_OPTIONS:
            parameters[name] = redact_value(value)
    # An atlas brings its own covariates. A categorical one has a column `name=level` per level.
    covariates = (
        name.partition("=")[0] for tissue in context.ready_tissues for name in tissue.covariates
    )
    context_options["covariates"] = list(dict.fromkeys(covariates))
    # Only a pool reads tissues again, so other runs have no use for their paths.
    pooled_tissues = context.ready_tissues if workflow.pooling else []
    sources = context.listing.sources
    return build_manifest(
        spec.name,
        parameters={**parameters, **workflow.fingerprints},
        context=redact_selections(context_options),
        tissues={tissue.name: tissue.fingerprint for tissue in context.tissues},
        bait_sets={name: sorted(set(bait.spellings)) for name, bait in context.bait_sets.items()},
        sources={tissue.name: sources[tissue.name] for tissue in pooled_tissues},
    )


def _open_earlier_tissues(
    stack: ExitStack, workflow: Workflow[Any], context: RunContext, writer: ResultWriter
) -> list[Tissue]:
    """Read again the tissues of ``writer``'s stored run that this call pools but was not given.

    Return none if the run is up to date. They stay loadable until ``stack`` closes. Raise
    ``StoreError`` if one is unavailable.
    """
    if workflow.pooling is None:
        return []
    if workflow.is_batched:
        names = {tissue for _, tissue in writer.completed_pairs}
    else:
        names = writer.get_attempted_tissues(context.bait_sets) & writer.manifest["sources"].keys()
    names -= {tissue.name for tissue in context.ready_tissues}
    current_names = [tissue.name for tissue in context.tissues]
    if not names or writer.is_up_to_date(context.bait_sets, current_names):
        return []
    user_uris = [writer.directory.uri, *context.listing.uris]
    options = context.options.select_group(ReadOptions)
    with delay_forks():
        return stack.enter_context(reread_tissues(writer.manifest, names, options, user_uris))


def _store_derived_tables(
    workflow: Workflow[Any], writer: ResultWriter | MemoryStore, reader: ResultReader
) -> None:
    """Compute the ``workflow``'s tables of the whole run from ``reader``, and store them.

    A table that the run already has from the same inputs is not written again.
    """
    if workflow.derive_tables is None:
        return
    for name, rows in workflow.derive_tables(reader).items():
        inputs = {
            "bait_sets": len(reader.manifest["bait_sets"]),
            **workflow.derived_from.get(name, {}),
        }
        if writer.manifest["derived"].get(name) == inputs:
            continue
        groups = list(rows.groupby("bait_set")) if "bait_set" in rows else []
        with writer.derive_tables(name, inputs) as sink:
            for bait_set, group in groups or [(OVERALL, rows)]:
                sink({(str(bait_set), OVERALL): {name: group}})
