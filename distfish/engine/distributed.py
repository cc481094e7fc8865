"""The Ray engine: actors hold datasets, and remote tasks run on their shared arrays."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any
from weakref import WeakKeyDictionary

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayError

from distfish.core.errors import ResourceError
from distfish.core.expression import Expression
from distfish.core.genes import BaitSet
from distfish.core.tasks import Arrays, DatasetBuilder, DatasetSource, Task, TissueInfo
from distfish.engine.base import Capacity, TissueHandle
from distfish.engine.holder import LoadedDataset, TissueHolder
from distfish.engine.nodes import NodeMonitor
from distfish.engine.resources import estimate_peak_bytes
from distfish.engine.retries import RetryState, unwrap_error
from distfish.engine.thread_pool import limit_blas_threads

# An actor with no CPU could be scheduled on a head node that has none, and an idle actor with a
# whole CPU would withhold it from tasks. So actors request a small fraction, and tasks the rest.
_ACTOR_CPUS = 0.001
_TASK_CPUS = 0.99
_CORES_PER_ACTOR = 4
_MAX_ACTOR_COUNT = 64
_POLL_SECONDS = 0.2
_RETRY_DELAY_SECONDS = 1
"""Ray needs a moment to detect that a node is lost."""


@functools.cache
def _initialize_worker() -> None:
    """Limit BLAS to one thread for the lifetime of this worker process."""
    limit_blas_threads()


@ray.remote(num_cpus=_TASK_CPUS, max_retries=0)
def run_task(arrays: Arrays, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return ``function(arrays, *arguments)`` on a Ray worker, with single-threaded BLAS.

    The task's arguments are passed separately because Ray resolves only top-level references.
    """
    _initialize_worker()
    return function(arrays, *arguments)


@ray.remote(num_cpus=_TASK_CPUS, max_retries=0, num_returns=2)
def prepare_task(builder: DatasetBuilder, expression: Expression) -> tuple[LoadedDataset, None]:
    """Build the dataset ``builder(expression)`` on a Ray worker, and return it and None.

    The driver awaits the None, so that it need not fetch the dataset. This is a task because an
    actor would reserve the peak memory for its whole lifetime.
    """
    _initialize_worker()
    return LoadedDataset(builder, expression), None


@ray.remote(num_cpus=_TASK_CPUS, max_retries=0)
def _load_libraries() -> None:
    """Make a worker import this module and its dependencies."""
    _initialize_worker()


class TissueActor(TissueHolder):
    """The name under which a ``TissueHolder`` appears in Ray's process titles and logs."""


_create_actor = (
    ray.remote(TissueActor).options(num_cpus=_ACTOR_CPUS, scheduling_strategy="SPREAD").remote
)


@dataclass(eq=False)
class _RemoteDataset:
    """The driver's record of one dataset, and of the actor that holds it."""

    source: DatasetSource
    builder: DatasetBuilder
    actor: Any = None
    arrays: Any = None
    """An object reference. The actor returns the arrays instead of calling ``ray.put``, so that
    they outlive it."""
    error: Exception | None = None
    """The reason why lost arrays could not be rebuilt."""
    lock: Lock = field(default_factory=Lock)


class RayEngine:
    """An ``Engine`` that retries tasks and rebuilds datasets when processes or nodes are lost.

    The parameter ``stop`` of its methods is the value of ``_stop`` when the work began. Once that
    event is set, they raise ``CancelledError``.
    """

    def __init__(self, is_private: bool, worker_count: int | None) -> None:
        """Use the existing Ray connection. ``is_private`` says that distfish started the instance.

        On any other cluster, which may grow, ``worker_count`` caps the tasks in flight.
        """
        self._nodes = NodeMonitor(None if is_private else worker_count, can_grow=not is_private)
        self._actors: list[Any] = []
        self._datasets: dict[tuple[str, DatasetBuilder], _RemoteDataset] = {}
        self._running: dict[Future[Any], Any] = {}
        self._info_references: WeakKeyDictionary[TissueInfo, Any] = WeakKeyDictionary()
        self._executor = ThreadPoolExecutor(_MAX_ACTOR_COUNT, "distfish")
        self._load_lock = Lock()
        self._start_lock = Lock()
        self._stop = Event()
        """Shared by all work that began since the last :meth:`cancel`."""

    def warm_up(self) -> None:
        """Start the workers and the first actor, so that they import libraries concurrently."""
        self._actors.append(_create_actor())
        for _ in range(self.get_capacity().core_count):
            _load_libraries.remote()

    def get_capacity(self) -> Capacity:
        return self._nodes.get_capacity()

    def broadcast(self, bait_sets: Mapping[str, BaitSet]) -> Any:
        """Put ``bait_sets`` in the object store, and return the reference."""
        return ray.put(bait_sets)

    def load_tissue(
        self, source: DatasetSource, builder: DatasetBuilder, bait_sets: Any
    ) -> Future[TissueHandle]:
        """Have an actor hold the dataset of ``source``, which is built unless it is loaded.

        Return the future of a handle that includes the rows of the bait genes. ``bait_sets`` is the
        reference that ``broadcast`` returned.
        """
        dataset = self._datasets.setdefault((source.name, builder), _RemoteDataset(source, builder))
        # The files of an earlier call's pool are gone, so lost arrays are rebuilt from this source.
        dataset.source = source
        dataset.error = None

        def request_info(actor: Any) -> Any:
            """Ask ``actor`` for the dataset's ``TissueInfo``, and return the object reference."""
            return actor.describe_dataset.remote(source.name, builder, bait_sets)

        def load_dataset(stop: Event) -> TissueHandle:
            """Build the dataset if necessary and return its handle. Setting ``stop`` cancels it."""
            with dataset.lock:
                return TissueHandle(self._call_actor(dataset, request_info, stop), dataset)

        return self._executor.submit(load_dataset, self._stop)

    def release(self, name: str, builder: DatasetBuilder) -> None:
        """Free the dataset that ``builder`` made of the source ``name``, without waiting."""
        dataset = self._datasets.pop((name, builder), None)
        actor = dataset.actor if dataset else None
        if actor:
            # A dead actor has nothing to release, so the future absorbs its error.
            actor.release_dataset.remote(name, builder).future()

    def submit(self, handle: TissueHandle | None, task: Task) -> Future[Any]:
        """Run ``task`` remotely on the arrays of ``handle`` (if any), and return its future.

        Retry after out-of-memory kills and lost processes or nodes, rebuilding lost arrays.
        """
        dataset = handle.arrays if handle else None
        stop = self._stop
        name = dataset.source.name if dataset else "all tissues"
        retries = RetryState(name, self._nodes.log_warning)
        # A task may make one float32 copy of its tissue.
        task_bytes = 4 * dataset.source.sample_count * dataset.source.gene_count if dataset else 0
        outcome: Future[Any] = Future()
        arguments = list(map(self._put_argument, task.arguments))

        def start_attempt() -> None:
            """Submit the task to Ray once, requesting more memory after each out-of-memory kill."""
            memory = self._nodes.choose_memory_request(0, retries.scale_memory(task_bytes))
            remote_function = run_task.options(memory=memory)
            arrays = dataset.arrays if dataset else {}
            with self._block_cancellation(stop):
                future = self._track_task(remote_function.remote(arrays, task.function, *arguments))
            future.add_done_callback(functools.partial(on_attempt_done, arrays))

        def on_attempt_done(arrays: Any, future: Future[Any]) -> None:
            """Pass on the result of ``future`` or, if it failed, schedule a retry unless cancelled.

            ``arrays`` is the object reference that this attempt used.
            """
            error = future.exception()
            if error is None:
                outcome.set_result(future.result())
            elif not stop.is_set():  # This runs on Ray's callback thread, which must not block.
                self._executor.submit(retry_task, arrays, error)

        def retry_task(arrays: Any, error: BaseException) -> None:
            """Submit the task again after ``error``, first restoring ``arrays`` if they were lost.

            If the error is not retryable or the retry limit is reached, fail the task's future.
            """
            try:
                retries.record_failure(error)
                stop.wait(_RETRY_DELAY_SECONDS)
                if dataset and isinstance(unwrap_error(error), ObjectLostError | RayActorError):
                    self._restore_arrays(dataset, arrays, stop)
                start_attempt()
            except BaseException as final_error:
                outcome.set_exception(final_error)

        start_attempt()
        return outcome

    def cancel(self) -> None:
        """Kill all running tasks and dataset builds. Loaded datasets stay."""
        with self._start_lock:
            self._stop.set()
            self._stop = Event()
        self._nodes.reset_timeouts()
        for reference in self._running.copy().values():
            ray.cancel(reference, force=True)  # Without force, compiled code is not interrupted.

    def close(self) -> None:
        """Cancel all work, and kill the actors."""
        self.cancel()
        self._executor.shutdown(cancel_futures=True)
        for actor in self._actors:
            ray.kill(actor)
        self._datasets.clear()

    def _put_argument(self, argument: Any) -> Any:
        """Return the task ``argument``, or a cached object reference if it is a ``TissueInfo``.

        A ``TissueInfo`` is large, and thousands of tasks use the same one.
        """
        if not isinstance(argument, TissueInfo):
            return argument
        if argument not in self._info_references:
            self._info_references[argument] = ray.put(argument)
        return self._info_references[argument]

    def _restore_arrays(self, dataset: _RemoteDataset, lost_arrays: Any, stop: Event) -> None:
        """Replace the object reference ``lost_arrays`` of ``dataset``, unless another task has.

        The dataset is rebuilt if its actor has died. A ``ResourceError`` is stored, and raised
        again by later calls. Setting ``stop`` cancels the work.
        """

        def request_arrays(actor: Any) -> Any:
            """Set ``dataset.arrays`` to a new reference from ``actor``.

            Return the reference of a cheap second call, to await without fetching the arrays.
            """
            dataset.arrays = actor.get_arrays.remote(dataset.source.name, dataset.builder)
            return actor.has_dataset.remote(dataset.source.name, dataset.builder)

        with dataset.lock:
            if dataset.error:
                raise dataset.error
            if dataset.arrays is lost_arrays:
                try:
                    self._call_actor(dataset, request_arrays, stop)
                except ResourceError as error:
                    dataset.error = error
                    raise

    def _call_actor(self, dataset: _RemoteDataset, call: Callable[[Any], Any], stop: Event) -> Any:
        """Return the value of the object reference ``call(dataset.actor)``, with retries.

        If there is no actor, or after a retryable Ray error, build the dataset first. Setting
        ``stop`` raises ``CancelledError``.
        """
        retries = RetryState(dataset.source.name, self._nodes.log_warning)
        while True:
            try:
                if dataset.actor is None:
                    self._build_dataset(dataset, retries, stop)
                return _wait_for_result(call(dataset.actor).future(), stop)
            except RayError as error:
                actor, dataset.actor = dataset.actor, None
                if isinstance(error, RayActorError | OutOfMemoryError):
                    self._remove_actor(actor)
                retries.record_failure(error)
                stop.wait(_RETRY_DELAY_SECONDS)

    def _build_dataset(self, dataset: _RemoteDataset, retries: RetryState, stop: Event) -> None:
        """Build ``dataset`` on a node with enough memory, and add it to the least loaded actor.

        Set its ``actor`` and ``arrays``, creating an actor if needed. The memory request grows with
        the out-of-memory kills in ``retries``. Setting ``stop`` raises ``CancelledError``.
        """
        source, builder = dataset.source, dataset.builder
        with self._load_lock:  # The driver holds the values of one source at a time.
            _raise_if_cancelled(stop)
            expression = ray.put(source.load_expression())
        preferred_bytes = retries.scale_memory(estimate_peak_bytes(source, builder))
        memory = self._nodes.choose_memory_request(source.peak_bytes, preferred_bytes)
        remote_function: Any = prepare_task.options(memory=memory)
        with self._block_cancellation(stop):
            prepared, completion = remote_function.remote(builder, expression)
            future = self._track_task(completion)
        check_request = functools.partial(self._nodes.check_memory_request, source.name, memory)
        try:
            _wait_for_result(future, stop, check_request)
        except ResourceError:
            ray.cancel(completion, force=True)
            raise

        actor_limit = min(
            math.ceil(self.get_capacity().core_count / _CORES_PER_ACTOR), _MAX_ACTOR_COUNT
        )
        with self._block_cancellation(stop):
            load = Counter(other.actor for other in self._datasets.copy().values())
            if len(self._actors) < actor_limit and all(load[actor] for actor in self._actors):
                self._actors.append(_create_actor())
            dataset.actor = min(self._actors, key=load.__getitem__)
        try:
            addition = dataset.actor.add_dataset.remote(source.name, builder, prepared)
            _wait_for_result(addition.future(), stop)
        except CancelledError:
            dataset.actor = None
            raise
        dataset.arrays = dataset.actor.get_arrays.remote(source.name, builder)

    def _remove_actor(self, actor: Any) -> None:
        """Kill ``actor``, unless it is None or already removed."""
        with self._start_lock:
            if actor is not None and actor in self._actors:
                self._actors.remove(actor)
                ray.kill(actor)

    @contextmanager
    def _block_cancellation(self, stop: Event) -> Iterator[None]:
        """Hold the lock that :meth:`cancel` takes, so that it cannot miss work that starts here.

        Raise ``CancelledError`` if ``stop`` is already set.
        """
        with self._start_lock:
            _raise_if_cancelled(stop)
            yield

    def _track_task(self, reference: Any) -> Future[Any]:
        """Return the future of ``reference``, and register it for :meth:`cancel` until it ends."""
        future: Future[Any] = reference.future()
        self._running[future] = reference
        future.add_done_callback(self._running.pop)
        return future


def _wait_for_result(
    future: Future[Any], stop: Event, on_poll: Callable[[], None] = lambda: None
) -> Any:
    """Return the result of ``future``, calling ``on_poll`` periodically while waiting.

    Raise ``CancelledError`` if ``stop`` is set before it is done.
    """
    while not wait([future], _POLL_SECONDS).done:
        _raise_if_cancelled(stop)
        on_poll()
    return future.result()


def _raise_if_cancelled(stop: Event) -> None:
    if stop.is_set():
        raise CancelledError
