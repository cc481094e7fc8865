"""Turn the stages of a workflow into jobs for the missing results, and commit their outputs."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import Any

from distfish.analyses.specification import AnalysisSpec, Stage, Workflow
from distfish.core.errors import StoreError
from distfish.core.schemas import STATUS
from distfish.core.tasks import DatasetSource, TissueInfo
from distfish.core.tissue import Tissue, TissueFailure
from distfish.engine import PlanResult
from distfish.engine.delegation import choose_batch_size
from distfish.pipeline.context import FetchJob, RunContext
from distfish.pipeline.jobs import BaitRequest, Job, JobOutput, RequestBuilder, fail_requests
from distfish.pipeline.pool import PartCache, Pool
from distfish.pipeline.status import PairRecorder, UnusableBaitError
from distfish.store.grants import WriteGrant
from distfish.store.memory import MemoryStore
from distfish.store.reader import ResultReader
from distfish.store.writer import ResultWriter

log = logging.getLogger(__name__)

_BATCHED_JOBS_PER_COMMIT = 16
"""A batched job has results of both kinds, and the store flushes when the kind changes."""


@dataclass
class StageRunner:
    """Runs the stages of ``workflow`` for whatever ``writer`` lacks."""

    spec: AnalysisSpec
    workflow: Workflow[Any]
    context: RunContext
    writer: ResultWriter | MemoryStore
    reader: ResultReader
    parts: PartCache

    def __post_init__(self) -> None:
        """Create the builder of status rows, and index the call's tissues by name."""
        self._recorder = PairRecorder(self.context, self.spec.status, self.writer.completed_pairs)
        self._tissues = {tissue.name: tissue for tissue in self.context.tissues}
        self._deferred: dict[str, list[TissueInfo]] = defaultdict(list)
        """In a batched workflow, the tissues in which each bait set awaits the overall stage."""

    def run_tissue_stage(self) -> None:
        """Run the tissue stage for each unfinished (bait set, tissue) pair, and commit its tables.

        Also cache the arrays that pooling needs. Failed pairs are recorded as such; the first error
        is raised only if no pair is finished or deferred to the overall stage.
        """
        completed = self.writer.completed_pairs
        if completed:
            log.info("Continuing: %d pairs of bait set and tissue are done.", len(completed))
        pending: dict[DatasetSource | None, list[str]] = {}
        part_jobs = []
        for tissue in self.context.tissues:
            names = [
                name for name in self.context.bait_sets if (name, tissue.name) not in completed
            ]
            if isinstance(tissue, TissueFailure):
                build_record = partial(self._recorder.build_record, tissue, None)
                self.writer.commit("pairs", {(n, tissue.name): build_record(n) for n in names})
            elif names:
                pending[tissue] = names
                # The part is extracted now, so that the tissue is prepared only once.
                part_jobs += self._build_part_jobs([tissue])

        stage = self.workflow.tissue_stage
        jobs = self._build_jobs(stage, pending, self._build_pair_requests)
        outcome = self._run_jobs(stage, [*part_jobs, *jobs])
        if outcome.first_error and not (outcome.success_count or completed or self._deferred):
            raise outcome.first_error

    def run_overall_stage(self) -> None:
        """Compute and commit the tables over all tissues for this call's bait sets that lack them.

        If any bait set fails, raise the first error after the others are stored.
        """
        stage = self.workflow.overall_stage
        # A bait set of an earlier call is left out, because only its own call has all its inputs.
        due = {*self.writer.list_pending_overall(), *self._deferred}
        bait_sets = sorted(due & self.context.bait_sets.keys())
        if stage is None or not bait_sets:
            return
        get_loader = None
        if stage.aggregate:
            get_loader = self.reader.prepare_loaders({**stage.inputs, STATUS: None}, bait_sets)

        def build_requests(
            job: Job, _info: TissueInfo | None, grant: WriteGrant | None
        ) -> list[BaitRequest]:
            """Return the overall stage's input for each bait set of ``job``.

            Each has a loader of its per-tissue results if the stage aggregates them, and the status
            rows of pairs deferred to this stage. With ``grant``, the task reads the files itself.
            """
            requests = []
            for name in job.bait_sets:
                records = {
                    info.tissue: self._recorder.build_record(self._tissues[info.tissue], info, name)
                    for info in self._deferred.get(name, ())
                }
                loader = get_loader(name, grant) if get_loader else None
                requests.append(BaitRequest(name, records, load_inputs=loader, is_overall=True))
            return requests

        jobs = self._build_jobs(stage, self._group_by_pool(bait_sets), build_requests)
        outcome = self._run_jobs(stage, jobs)
        if outcome.first_error:
            raise outcome.first_error

    def _build_jobs(
        self,
        stage: Stage[Any],
        pending: Mapping[DatasetSource | None, Sequence[str]],
        build_requests: RequestBuilder,
    ) -> Iterator[Job]:
        """Yield jobs that run ``stage`` for the ``pending`` bait sets of each tissue or pool.

        A job has one bait set, or several if the workflow is batched or tasks run whole plans.
        ``build_requests`` is called when a job starts, and returns the input for each of its bait
        sets.
        """
        batch_size, grant = stage.batch_size, None
        if not self.workflow.is_batched:
            batch_size = choose_batch_size(sum(map(len, pending.values())), self.context.get_engine)
            grant = self.writer.create_grant() if batch_size else None
        shared = (self.workflow.get_parameters, build_requests, self.spec.tables)
        for source, names in pending.items():
            job_size = batch_size or 1
            if self.workflow.is_batched:
                job_size = batch_size or len(names)
            elif job_size > 1:
                # Within one task, bait sets of equal size share the probe's controls.
                names = sorted(names, key=lambda name: len(self.context.bait_sets[name]))
            for bait_sets in batched(names, job_size, strict=False):
                yield Job(stage, source, bait_sets, *shared, batch_size, grant)

    def _run_jobs(self, stage: Stage[Any], jobs: Iterable[Job | FetchJob]) -> JobOutput:
        """Run ``jobs`` on the datasets of ``stage``, and commit their tables as they finish.

        Return only the number of bait sets that succeeded and the first error, which is not raised.
        """
        total = JobOutput()
        group_size = _BATCHED_JOBS_PER_COMMIT if stage.run_batch else 1
        with closing(self.context.schedule_jobs(list(jobs), stage.builder)) as results:
            for group in batched(results, group_size, strict=False):
                outputs = [self._handle_result(stage, result) for result in group]
                for kind in ("pairs", "overall"):
                    for output in outputs:
                        self.writer.commit(kind, output.results.get(kind, {}))
                for output in outputs:
                    total.success_count += output.success_count
                    total.first_error = total.first_error or output.first_error
        self.writer.flush()
        return total

    def _handle_result(self, stage: Stage[Any], result: PlanResult) -> JobOutput:
        """Return the tables to commit and the error, if any, of a finished job's ``result``.

        A failed job of the tissue stage gives status rows that record the error. A ``FetchJob``
        gives an empty output, and its arrays are cached for pooling.
        """
        job, info, output, error = result
        if isinstance(job, FetchJob):
            if info and error is None:  # A failed part is retried by the overall stage.
                self.parts.add(job.source, info, output)
            return JobOutput()
        if error is None:
            job_output: JobOutput = output
            return job_output
        if stage is self.workflow.tissue_stage:
            return fail_requests(self._build_pair_requests(job, info, None), error)
        return JobOutput(first_error=error)

    def _build_pair_requests(
        self, job: Job, info: TissueInfo | None, _grant: WriteGrant | None
    ) -> list[BaitRequest]:
        """Return the tissue stage's input for each bait set of ``job``.

        Each has the initial status and provenance tables, and any reason to skip the bait set.
        ``info`` is None if the tissue failed to load. If the workflow computes per-tissue results
        in the overall stage, usable bait sets are omitted and recorded for that stage.
        """
        assert job.source is not None
        tissue = self._tissues[job.source.name]
        requests = []
        for name in job.bait_sets:
            reason = self.context.get_skip_reason(info, name) if info else ""
            if info and not reason and self.workflow.is_batched:
                self._deferred[name].append(info)
                continue
            records = {tissue.name: self._recorder.build_record(tissue, info, name)}
            skip_error = UnusableBaitError(reason) if reason else None
            requests.append(BaitRequest(name, records, skip_error))
        return requests

    def _group_by_pool(self, bait_sets: list[str]) -> dict[DatasetSource | None, list[str]]:
        """Group ``bait_sets`` by the pool of tissues on which their overall stage runs.

        Each pool is built here, which can run jobs. Bait sets that need none are under the key
        None.
        """
        pooling = self.workflow.pooling
        if pooling is None:
            return {None: bait_sets}
        if self.workflow.is_batched:
            names = {tissue for _, tissue in self.writer.completed_pairs}
            names.update(info.tissue for infos in self._deferred.values() for info in infos)
            return {self._build_pool(names): bait_sets}

        status = self.reader.read(STATUS, bait=bait_sets[0] if len(bait_sets) == 1 else None)
        status = status.query("bait_set in @bait_sets and genes > 0 and status != 'failed'")
        selected, tissues = pooling.select_bait_sets(status), status["tissue"].to_numpy()
        groups = defaultdict(list)
        for bait_set, rows in status.groupby("bait_set").indices.items():
            groups[frozenset(tissues[rows] if bait_set in selected else ())].append(bait_set)
        return {
            self._build_pool(names) if names else None: group for names, group in groups.items()
        }

    def _build_pool(self, names: Collection[str]) -> Pool:
        """Return a dataset source that joins the tissues ``names``.

        First run jobs to extract the arrays of those that are not cached. Raise ``StoreError`` if
        one of them is not available to this call.
        """
        context = self.context
        missing = {name for name in names if name not in self.parts}
        current = [tissue for tissue in context.ready_tissues if tissue.name in missing]
        earlier = [tissue for tissue in context.earlier_tissues if tissue.name in missing]
        unavailable = missing - {tissue.name for tissue in [*current, *earlier]}
        if unavailable:
            raise StoreError(
                f"Pooling needs {', '.join(sorted(unavailable))}. Run the same command with all "
                "tissues; finished pairs will not be computed again."
            )
        # An engine caches datasets by name, and another run can use an earlier tissue's name.
        uncached_context = replace(context, dataset_cache=None)
        for scope, tissues in ((context, current), (uncached_context, earlier)):
            jobs = self._build_part_jobs(tissues)
            with closing(scope.schedule_jobs(jobs, self.workflow.tissue_stage.builder)) as results:
                for job, info, arrays, error in results:
                    if error is not None:
                        raise error
                    assert info is not None
                    self.parts.add(job.source, info, arrays)
        return self.parts.build_pool(sorted(names))

    def _build_part_jobs(self, tissues: Sequence[Tissue]) -> list[FetchJob]:
        """Return a job for each of ``tissues`` that fetches the arrays that pooling needs of it.

        The list is empty if the workflow does not pool.
        """
        if self.workflow.pooling is None:
            return []
        plan = partial(self.workflow.pooling.plan_part, self.workflow.get_parameters(()))
        return [FetchJob(tissue, plan) for tissue in tissues]
