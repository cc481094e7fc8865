"""A job: one stage, for some bait sets, in one tissue or pool."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from distfish.analyses.specification import BatchOutput, Stage
from distfish.core.schemas import OVERALL, STATUS, UNFINISHED, Pair, TableSchema
from distfish.core.tasks import Arrays, DatasetSource, Plan, Tables, TissueInfo, await_task
from distfish.engine.delegation import dispatch_plan
from distfish.pipeline.status import add_error, add_tables
from distfish.store.encoding import EncodedResults, PairTables, encode_results
from distfish.store.grants import WriteGrant, write_partitions
from distfish.store.ledger import Kind
from distfish.store.stage_inputs import StageInputLoader, StoreUnreachableError


class BaitRequest(NamedTuple):
    """What a job needs to know about one of its bait sets."""

    bait_set: str
    records: Mapping[str, PairTables]
    """For each tissue whose pair this job completes: its status row and provenance tables."""
    skip_error: Exception | None = None
    load_inputs: StageInputLoader | None = None
    is_overall: bool = False
    """Whether the stage's tables describe all tissues, and not those of ``records``."""


type RequestBuilder = Callable[[Job, TissueInfo | None, WriteGrant | None], list[BaitRequest]]


@dataclass
class JobOutput:
    """The tables of a job, ready to be committed, and how its bait sets ended."""

    results: dict[Kind, dict[Pair, PairTables] | EncodedResults] = field(default_factory=dict)
    success_count: int = 0
    first_error: BaseException | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """The driver's side of a job. Only the arguments of ``run_job`` leave the driver."""

    stage: Stage[Any]
    source: DatasetSource | None
    bait_sets: tuple[str, ...]
    get_parameters: Callable[[tuple[str, ...]], Any]
    build_requests: RequestBuilder
    schemas: Collection[TableSchema]
    batch_size: int | None
    """None if the driver steps the plan. Otherwise one task runs it whole."""
    grant: WriteGrant | None
    """Lets that task read and write the run's partitions itself."""

    def plan(self, info: TissueInfo | None) -> Plan[JobOutput]:
        """Run the job on the dataset that ``info`` describes, which is None without a source.

        If a task cannot read the run's directory, run it again with the driver reading the inputs.
        """
        try:
            return (yield from self._dispatch_plan(info, self.grant))
        except StoreUnreachableError:  # Without a grant, the driver reads the inputs.
            return (yield from self._dispatch_plan(info, None))

    def _dispatch_plan(self, info: TissueInfo | None, grant: WriteGrant | None) -> Plan[JobOutput]:
        """Return the plan that runs this job's stage for its bait sets on the dataset ``info``.

        With a ``batch_size``, it is one task that runs everything and encodes the tables.
        ``grant``, if given, lets that task read and write the run's partitions itself.
        """
        serialize = partial(serialize_output, self.schemas, grant)
        parameters = self.get_parameters(self.bait_sets)
        requests = self.build_requests(self, info, grant)
        return dispatch_plan(
            self.batch_size, serialize, run_job, self.stage, parameters, info, requests
        )


def run_job(
    stage: Stage[Any], parameters: Any, info: TissueInfo | None, requests: list[BaitRequest]
) -> Plan[JobOutput]:
    """Run ``stage`` for each of ``requests``, one per bait set, on the dataset ``info``, if any.

    This is a plan. It returns the tables by (bait set, tissue), the success count and the first
    error. A bait set's failure is recorded in its status rows, and does not affect the others.
    """
    batch: BatchOutput = {}
    if stage.run_batch and info:
        baits = {request.bait_set: info.bait_sets[request.bait_set] for request in requests}
        batch = yield from await_task(stage.run_batch, parameters, replace(info, bait_sets=baits))

    pair_results: dict[Pair, PairTables] = {}
    overall_results: dict[Pair, PairTables] = {}
    output = JobOutput({"pairs": pair_results, "overall": overall_results})
    for request in requests:
        bait_set = request.bait_set
        status_rows, tables = batch.get(bait_set, ({}, {}))
        try:
            if request.skip_error:
                raise request.skip_error
            if request.load_inputs:
                tables = yield from await_task(_aggregate_inputs, stage, parameters, request)
            if stage.plan and info:
                tables = yield from stage.plan(parameters, info, bait_set, tables)
        except StoreUnreachableError:
            raise
        except Exception as error:
            output.first_error = output.first_error or error
            pair_results.update(_build_failure_rows(request, error))
            continue
        output.success_count += 1
        if request.is_overall:
            overall_results[bait_set, OVERALL] = tables
        for tissue, record in request.records.items():
            additions = {STATUS: status_rows.get(tissue, {})} if request.is_overall else tables
            pair_results[bait_set, tissue] = add_tables(record, additions)
    return output


def fail_requests(requests: list[BaitRequest], error: BaseException) -> JobOutput:
    """Return a job output that marks every (bait set, tissue) of ``requests`` with ``error``.

    Use it when the whole job failed or could not start.
    """
    results: dict[Pair, PairTables] = {}
    for request in requests:
        results.update(_build_failure_rows(request, error))
    return JobOutput({"pairs": results}, first_error=error)


def serialize_output(
    schemas: Collection[TableSchema], grant: WriteGrant | None, output: JobOutput
) -> JobOutput:
    """In a task, encode the tables of ``output`` in place, checked against ``schemas``; return it.

    If ``grant`` gives access to the run's directory, the partitions are written there directly.
    Otherwise they become Parquet bytes, for the driver to write.
    """
    for kind, results in output.results.items():
        output.results[kind] = write_partitions(encode_results(results, schemas), grant)
    return output


def _build_failure_rows(request: BaitRequest, error: BaseException) -> dict[Pair, PairTables]:
    """Return the status rows of ``request`` by (bait set, tissue), marked with ``error``."""
    return {
        (request.bait_set, tissue): add_error(record, error)
        for tissue, record in request.records.items()
    }


def _aggregate_inputs(
    _arrays: Arrays, stage: Stage[Any], parameters: Any, request: BaitRequest
) -> Tables:
    """Load the stored tables of ``request``'s bait set, and combine them with ``stage.aggregate``.

    Tissues that failed or were skipped are left out. This is a task that ignores ``_arrays``.
    """
    assert stage.aggregate
    assert request.load_inputs
    inputs = request.load_inputs()
    tissues = {}
    for tissue, status in sorted(inputs[STATUS].items()):
        if status["status"].iat[0] not in UNFINISHED:
            tissues[tissue] = {
                name: rows[tissue] for name, rows in inputs.items() if tissue in rows
            }
    return stage.aggregate(parameters, request.bait_set, tissues)
