"""The interface between the scheduler and an engine."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

from distfish.core.genes import BaitSet
from distfish.core.tasks import DatasetBuilder, DatasetSource, Task, TissueInfo


class Capacity(NamedTuple):
    """The resources of an engine."""

    core_count: int
    max_task_count: int
    """The maximum number of tasks in flight."""
    memory: float
    """The total over all nodes, in bytes."""
    node_memory: float
    """The memory of the largest node, in bytes. Infinite if the cluster can grow."""


class TissueHandle(NamedTuple):
    """A dataset that an engine holds."""

    info: TissueInfo
    arrays: Any
    """An engine-specific reference to the arrays that tasks read."""


class Engine(Protocol):
    """Holds datasets, and runs tasks on their arrays."""

    def get_capacity(self) -> Capacity:
        """Return the current resources. A cluster can grow and shrink."""

    def broadcast(self, bait_sets: Mapping[str, BaitSet]) -> Any:
        """Distribute ``bait_sets`` once, and return the reference that ``load_tissue`` takes."""

    def load_tissue(
        self, source: DatasetSource, builder: DatasetBuilder, bait_sets: Any
    ) -> Future[TissueHandle]:
        """Build the dataset of ``source`` unless it is loaded, and find the bait genes' rows in it.

        ``bait_sets`` is the reference that ``broadcast`` returned.
        """

    def release(self, name: str, builder: DatasetBuilder) -> None:
        """Free the dataset that ``builder`` made of the source ``name``, if it is loaded."""

    def submit(self, handle: TissueHandle | None, task: Task) -> Future[Any]:
        """Run ``task`` on the arrays of ``handle``, or on no arrays if ``handle`` is None."""

    def cancel(self) -> None:
        """Stop all running loads and tasks. Their futures may never complete."""
