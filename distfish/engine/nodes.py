"""Monitor the resources of a Ray cluster, and report work that waits for a node."""

import functools
import logging
import math
import time
from collections.abc import Callable
from typing import Any

import ray

from distfish.core.errors import ResourceError
from distfish.engine.base import Capacity

log = logging.getLogger(__name__)

NODE_TIMEOUT_MINUTES = 15
"""How long to wait for a larger node. Ray does not report whether an autoscaler could add one."""
_REFRESH_SECONDS = 2
_WARNING_INTERVAL_SECONDS = 60


class NodeMonitor:
    """Tracks the live nodes that have CPUs. ``max_task_count`` caps the tasks in flight."""

    def __init__(self, max_task_count: int | None, can_grow: bool) -> None:
        """Cap the tasks in flight at ``max_task_count`` or, if None, at about two for each core.

        ``can_grow`` says that an autoscaler may add nodes, so node memory is reported as unlimited.
        """
        self._max_task_count = max_task_count
        self._can_grow = can_grow
        self._query_cached = functools.lru_cache(1)(lambda _period: _query_workers())
        self._warning_times: dict[str, float] = {}
        self._wait_starts: dict[int, float] = {}
        """By requested bytes, the time since which no node has been large enough."""

    def get_capacity(self) -> Capacity:
        """Return the cluster's current resources. Warn if it has no worker node."""
        workers = self._list_workers()
        if not workers:
            self.log_warning(
                "Waiting for a worker: no node of the cluster offers a CPU. "
                "`ray status` shows whether one is starting."
            )
        memory = sum(node.get("memory", 0) + node.get("object_store_memory", 0) for node in workers)
        core_count = max(1, int(sum(node["CPU"] for node in workers)))
        # Pending tasks are the demand that makes an autoscaler add nodes.
        task_count = self._max_task_count or 2 * core_count + 4
        node_memory = math.inf if self._can_grow else self._get_max_memory()
        return Capacity(min(core_count, task_count), task_count, memory or math.inf, node_memory)

    def choose_memory_request(self, min_bytes: int, preferred_bytes: int) -> int:
        """Return ``preferred_bytes``, capped at the largest node, but at least ``min_bytes``."""
        return max(min_bytes, min(preferred_bytes, self._get_max_memory()))

    def check_memory_request(self, tissue: str, byte_count: int) -> None:
        """Warn if no worker node has the ``byte_count`` bytes of memory that ``tissue`` needs.

        Call it repeatedly while waiting: after ``NODE_TIMEOUT_MINUTES`` it raises
        ``ResourceError``. It does nothing while the cluster has no worker node.
        """
        max_bytes = self._get_max_memory()
        if not self._list_workers() or byte_count <= max_bytes:
            self._wait_starts.pop(byte_count, None)
            return
        self._wait_starts.setdefault(byte_count, time.monotonic())
        # After one request has timed out, requests that are at least as large do not wait again.
        waits = self._wait_starts.copy().items()
        starts = [start for size, start in waits if max_bytes < size <= byte_count]
        requirement = (
            f"a node with {byte_count / 1e9:.3g} GB of memory for {tissue}; "
            f"the largest offers {max_bytes / 1e9:.3g} GB"
        )
        if time.monotonic() - min(starts, default=math.inf) > 60 * NODE_TIMEOUT_MINUTES:
            raise ResourceError(f"Waited {NODE_TIMEOUT_MINUTES} minutes for {requirement}.")
        self.log_warning(f"Waiting for {requirement}.")

    def reset_timeouts(self) -> None:
        """Restart the timeout of every request that waits for a larger node."""
        self._wait_starts.clear()

    def log_warning(self, message: str) -> None:
        """Log ``message``, unless it was logged in the last ``_WARNING_INTERVAL_SECONDS``."""
        last_time = self._warning_times.get(message, -math.inf)
        if time.monotonic() - last_time > _WARNING_INTERVAL_SECONDS:
            self._warning_times[message] = time.monotonic()
            log.warning("%s", message)

    def _get_max_memory(self) -> int:
        """Return the memory of the largest worker node in bytes, or 0 if there is none."""
        return int(max((node.get("memory", 0) for node in self._list_workers()), default=0))

    def _list_workers(self) -> list[dict[str, float]]:
        """Return the resources of each live node with CPUs, cached for ``_REFRESH_SECONDS``."""
        return self._query_cached(int(time.monotonic() / _REFRESH_SECONDS))


def _query_workers() -> list[dict[str, float]]:
    """Return the resources of each live node that has CPUs."""
    list_nodes: Callable[[], list[dict[str, Any]]] = ray.nodes
    live_nodes = [node["Resources"] for node in list_nodes() if node["Alive"]]
    return [resources for resources in live_nodes if resources.get("CPU")]
