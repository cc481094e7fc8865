"""The scheduling loop, the same for every engine: load datasets, submit tasks, advance plans."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from distfish.core.genes import BaitSet
from distfish.core.tasks import DatasetBuilder, DatasetSource, Plan, Task, TissueInfo
from distfish.engine.base import Capacity, Engine, TissueHandle
from distfish.engine.interpreter import PlanInterpreter
from distfish.engine.resources import check_memory, estimate_peak_bytes

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class Schedulable(Protocol):
    """A plan that can start when the dataset of its source is loaded."""

    @property
    def source(self) -> DatasetSource | None:
        """The tissue or pool whose dataset the plan's tasks read, or None if they read none."""

    def plan(self, info: TissueInfo | None, /) -> Plan[Any]:
        """Return the job's plan for the loaded dataset ``info``, which is None without a source."""


class PlanResult(NamedTuple):
    """The ``output`` of a job's plan, or else the ``error`` that ended or prevented it."""

    job: Any
    info: TissueInfo | None
    output: Any
    error: BaseException | None


@dataclass(eq=False)
class _Dataset:
    """A source, with the jobs that need its dataset."""

    source: DatasetSource | None
    peak_bytes: int
    queued_jobs: deque[Schedulable] = field(default_factory=deque)
    unfinished_count: int = 0
    handle: TissueHandle | None = None

    @property
    def info(self) -> TissueInfo | None:
        """The description of the dataset, or None if it is not loaded."""
        return self.handle.info if self.handle else None


@dataclass(eq=False)
class _RunningJob:
    job: Schedulable
    dataset: _Dataset
    interpreter: PlanInterpreter[Any]
    progress: float = 0.0


@dataclass
class Scheduler:
    """Runs jobs on the datasets that ``builder`` makes of their sources.

    Tasks in flight, running plans and open datasets are all bounded, so memory does not grow with
    the number of jobs.
    """

    engine: Engine
    builder: DatasetBuilder | None
    bait_sets: Mapping[str, BaitSet]
    report_progress: Callable[[float], Any]
    """Called with each increment of progress, in jobs."""
    keeps_datasets: bool = False
    """Whether the engine still holds the datasets afterwards."""

    def __post_init__(self) -> None:
        """Create the empty queues of datasets, tasks, completion events and results."""
        self._unopened: deque[_Dataset] = deque()
        self._open: list[_Dataset] = []
        self._queued_tasks: deque[tuple[_RunningJob, list[Task], Task]] = deque()
        self._in_flight_count = 0
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._results: deque[PlanResult] = deque()

    def run(self, jobs: Iterable[Schedulable]) -> Generator[PlanResult]:
        """Yield the result of each job as it finishes. Closing the generator stops all work."""
        self._enqueue_jobs(jobs)
        broadcast = self.engine.broadcast(self.bait_sets)
        try:
            while self._unopened or self._open or self._results:
                capacity = self.engine.get_capacity()
                self._submit_tasks(capacity)
                self._open_datasets(capacity, broadcast)
                if self._results:
                    yield self._results.popleft()
                else:
                    self._handle_event()
        finally:
            if self._open:
                log.warning("Stopping the work under way.")
            self.engine.cancel()
            for dataset in self._open:
                self._release_dataset(dataset)

    def _enqueue_jobs(self, jobs: Iterable[Schedulable]) -> None:
        """Group ``jobs`` by source, and queue each source's dataset for loading.

        Raise ``ResourceError`` if a source needs more memory than any node has.
        """
        datasets: dict[DatasetSource | None, _Dataset] = {}
        node_memory = self.engine.get_capacity().node_memory
        for job in jobs:
            if job.source not in datasets:
                peak_bytes = 0
                if job.source is not None:
                    check_memory(job.source, node_memory)
                    peak_bytes = estimate_peak_bytes(job.source, self.builder)
                datasets[job.source] = _Dataset(job.source, peak_bytes)
            datasets[job.source].queued_jobs.append(job)
            datasets[job.source].unfinished_count += 1
        if None in datasets:
            self._open.append(datasets.pop(None))
        self._unopened.extend(datasets.values())

    def _submit_tasks(self, capacity: Capacity) -> None:
        """Submit queued tasks up to the limit of ``capacity``, starting jobs when none is queued.

        Tasks of a step that has failed are discarded. No job starts while a result is unconsumed.
        """
        while self._in_flight_count < capacity.max_task_count:
            if not self._queued_tasks:
                if self._start_job(capacity.core_count):
                    continue
                return
            running, step, task = self._queued_tasks.popleft()
            if step is running.interpreter.tasks:
                self._in_flight_count += 1
                future = self.engine.submit(running.dataset.handle, task)
                self._add_handler(future, self._on_task_done, running, step, task)

    def _open_datasets(self, capacity: Capacity, broadcast: Any) -> None:
        """Start loading queued datasets, within the core count and half the memory of ``capacity``.

        Wait while the open datasets have more queued jobs than there are cores. ``broadcast`` is
        the engine's reference to the bait sets.
        """
        while self._unopened and len(self._open) <= capacity.core_count:
            backlog = sum(len(dataset.queued_jobs) for dataset in self._open)
            memory = sum(dataset.peak_bytes for dataset in [*self._open, self._unopened[0]])
            if self._open and (backlog > capacity.core_count or memory > capacity.memory / 2):
                return
            dataset = self._unopened.popleft()
            self._open.append(dataset)
            assert dataset.source
            assert self.builder
            future = self.engine.load_tissue(dataset.source, self.builder, broadcast)
            self._add_handler(future, self._on_dataset_loaded, dataset)

    def _handle_event(self) -> None:
        """Run the handler of the next finished load or task, waiting up to ``_POLL_SECONDS``."""
        # Once polars is imported, an interrupt does not end a wait that has no timeout.
        try:
            event = self._events.get(timeout=_POLL_SECONDS)
        except Empty:
            return
        event()

    def _add_handler(
        self, future: Future[Any], handler: Callable[..., None], *context: Any
    ) -> None:
        """Have the loop call ``handler(future, *context)`` when ``future`` is done."""
        future.add_done_callback(lambda done: self._events.put(partial(handler, done, *context)))

    def _on_dataset_loaded(self, future: Future[TissueHandle], dataset: _Dataset) -> None:
        """Store the handle of ``dataset`` or, if loading failed, fail all of its queued jobs."""
        error = future.exception()
        if error is None:
            dataset.handle = future.result()
            return
        while dataset.queued_jobs:
            self._finish_job(dataset, PlanResult(dataset.queued_jobs.popleft(), None, None, error))
            self.report_progress(1)

    def _start_job(self, core_count: int) -> bool:
        """Start the first job whose dataset is loaded, and return whether one was started.

        None is started while a finished job's result is waiting to be consumed. A job without a
        source carries its input, so few of these start before one of ``core_count`` cores is free.
        """
        for dataset in self._open:
            can_start = dataset.handle if dataset.source else self._in_flight_count <= core_count
            if can_start and dataset.queued_jobs and not self._results:
                job = dataset.queued_jobs.popleft()
                interpreter = PlanInterpreter(job.plan(dataset.info))
                self._enqueue_step(_RunningJob(job, dataset, interpreter))
                return True
        return False

    def _on_task_done(
        self, future: Future[Any], running: _RunningJob, step: list[Task], task: Task
    ) -> None:
        """Pass the result or error of ``task`` to its plan, report progress, and queue new tasks.

        ``step`` is the list of tasks that the plan yielded with ``task``. The result is ignored if
        the plan has already left that step.
        """
        self._in_flight_count -= 1
        interpreter = running.interpreter
        if step is not interpreter.tasks:  # Another task of this step has failed.
            return
        error = future.exception()
        if error is None:
            increment = min(task.progress_fraction, 1 - running.progress)
            running.progress += increment
            self.report_progress(increment)
            interpreter.add_result(task, future.result())
        else:
            interpreter.raise_error(error)
        if step is not interpreter.tasks:
            self._enqueue_step(running)

    def _enqueue_step(self, running: _RunningJob) -> None:
        """Queue the plan's current tasks, or finish the job if the plan has ended."""
        step, error = running.interpreter.tasks, running.interpreter.error
        self._queued_tasks.extend((running, step, task) for task in step)
        if not step:
            output = running.interpreter.output if error is None else None
            result = PlanResult(running.job, running.dataset.info, output, error)
            self._finish_job(running.dataset, result)
            self.report_progress(1 - running.progress)

    def _finish_job(self, dataset: _Dataset, result: PlanResult) -> None:
        """Queue ``result`` for ``run`` to yield, and close ``dataset`` if that was its last job."""
        self._results.append(result)
        dataset.unfinished_count -= 1
        if dataset.unfinished_count == 0:
            self._open.remove(dataset)
            self._release_dataset(dataset)

    def _release_dataset(self, dataset: _Dataset) -> None:
        """Have the engine free ``dataset``, unless ``keeps_datasets`` is set."""
        if dataset.source and self.builder and not self.keeps_datasets:
            self.engine.release(dataset.source.name, self.builder)
