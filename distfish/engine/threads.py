"""The thread engine. It has no start-up cost, and the compiled kernel releases the GIL."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from distfish.core.genes import BaitSet
from distfish.core.tasks import DatasetBuilder, DatasetSource, Task
from distfish.engine.base import Capacity, TissueHandle
from distfish.engine.holder import LoadedDataset, TissueHolder
from distfish.engine.resources import get_memory_limit
from distfish.engine.thread_pool import StoppableThreads


class ThreadEngine:
    """An ``Engine`` that runs tasks on threads of the calling process."""

    def __init__(self, worker_count: int) -> None:
        """Allow ``worker_count`` threads and four tasks in flight for each. Start no thread yet."""
        memory_bytes = get_memory_limit()
        self._capacity = Capacity(worker_count, 4 * worker_count, memory_bytes, memory_bytes)
        self._holder = TissueHolder()
        self._threads: StoppableThreads | None = None

    def get_capacity(self) -> Capacity:
        return self._capacity

    def broadcast(self, bait_sets: Mapping[str, BaitSet]) -> Mapping[str, BaitSet]:
        """Return ``bait_sets`` unchanged, since the threads share this process's memory."""
        return bait_sets

    def load_tissue(
        self, source: DatasetSource, builder: DatasetBuilder, bait_sets: Mapping[str, BaitSet]
    ) -> Future[TissueHandle]:
        """On a thread, build the dataset of ``source`` with ``builder``, unless it is loaded.

        Return the future of a handle with its arrays and the rows of the genes of ``bait_sets``.
        """

        def load_dataset() -> TissueHandle:
            """Build and keep the dataset unless it is loaded; return its description and arrays."""
            key = (source.name, builder)
            if not self._holder.has_dataset(*key):
                self._holder.add_dataset(*key, LoadedDataset(builder, source.load_expression()))
            info = self._holder.describe_dataset(*key, bait_sets)
            return TissueHandle(info, self._holder.get_arrays(*key))

        return self._submit_call(load_dataset)

    def release(self, name: str, builder: DatasetBuilder) -> None:
        """Free the dataset that ``builder`` made of the source ``name``, if it is loaded."""
        self._holder.release_dataset(name, builder)

    def submit(self, handle: TissueHandle | None, task: Task) -> Future[Any]:
        """Run ``task`` on a thread with the arrays of ``handle`` (if any); return its future."""
        return self._submit_call(partial(task.run, handle.arrays if handle else {}))

    def cancel(self) -> None:
        """Interrupt running calls, discard queued ones and stop the threads. Keep the datasets."""
        threads, self._threads = self._threads, None
        if threads:
            threads.stop()

    close = cancel

    def _submit_call(self, call: Callable[[], Any]) -> Future[Any]:
        """Queue ``call`` on the thread pool, which is created again after each ``cancel``."""
        self._threads = self._threads or StoppableThreads(self._capacity.core_count)
        return self._threads.submit(call)
