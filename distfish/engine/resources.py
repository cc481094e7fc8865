"""The cores and memory that this process may use, and the memory that a dataset needs."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from distfish.core.errors import ResourceError
from distfish.core.tasks import DatasetBuilder, DatasetSource

_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def get_core_limit() -> int:
    """Return the smallest core count that the affinity mask, cgroup quotas and SLURM allow."""
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    limits = [len(affinity) or os.cpu_count() or 1]
    if os.environ.get("SLURM_CPUS_PER_TASK"):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    for group in _iter_cgroups("cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match " ".join(_read_text(group / name) for name in names).split():
            case [quota, period] if quota.isdigit():
                limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)


def get_memory_limit() -> int:
    """Return the machine's memory in bytes, or the lower limit of a container or SLURM job."""
    limits = [
        _read_text(group / name)
        for group in _iter_cgroups("memory")
        for name in ("memory.max", "memory.limit_in_bytes")
    ]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def estimate_peak_bytes(source: DatasetSource, builder: DatasetBuilder | None) -> int:
    """Return an upper bound on the bytes that ``builder`` needs to process ``source``.

    A builder that makes gene × gene matrices declares its bytes per gene pair in ``pair_bytes``.
    """
    pair_bytes: int = getattr(builder, "pair_bytes", 0)
    return source.peak_bytes + pair_bytes * source.gene_count**2


def check_memory(source: DatasetSource, available_bytes: float) -> None:
    """Raise ``ResourceError`` if ``source`` cannot be prepared in ``available_bytes``."""
    if source.peak_bytes > available_bytes:
        raise ResourceError(
            f"Preparing {source.name} needs about {source.peak_bytes / 1e9:.3g} GB, and this "
            f"machine or job allows {available_bytes / 1e9:.3g} GB. Use a larger one, or fewer "
            "genes."
        )


def _iter_cgroups(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroups for ``controller``, and of their ancestors.

    The limits of all of them apply. Version 1 has a tree for each controller; version 2 has one
    tree, and names no controller.
    """
    for line in _read_text(_MEMBERSHIP_FILE).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            tree = _CGROUP_ROOT / controller if controllers else _CGROUP_ROOT
            group = Path(path.lstrip("/"))
            yield from (tree / directory for directory in (group, *group.parents))


def _read_text(path: Path) -> str:
    """Return the stripped text of ``path``, or "" if it cannot be read."""
    with suppress(OSError):
        return path.read_text().strip()
    return ""
