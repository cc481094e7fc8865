"""Connect to Ray: an instance that the user started, a cluster at an address, or a private one."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from distfish.core.errors import ResourceError
from distfish.engine.fork_guard import allow_forks
from distfish.engine.ray_isolation import isolate_ray, override_environment
from distfish.engine.resources import get_core_limit
from distfish.engine.shared_context import SharedContext
from distfish.system.signals import block_termination_signals, preserve_signal_handlers

_LOG_SETTINGS: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_UV_UPLOAD_VARIABLE = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
_connection = SharedContext()
"""A process has one connection to Ray, which must stay open until its last user ends."""


@contextmanager
def connect_ray(address: str | None, worker_count: int | None) -> Iterator[bool]:
    """Connect to Ray for this block, and yield whether that started a private instance.

    An existing connection is reused and stays open. Otherwise, join the cluster at ``address`` or,
    if that is None, start a private instance with ``worker_count`` CPUs (by default, all).
    """
    is_private = _connection.add_user(lambda: _open_connection(address, worker_count))
    try:
        yield is_private
    finally:
        _connection.remove_user()


@contextmanager
def _open_connection(address: str | None, worker_count: int | None) -> Iterator[bool]:
    """Connect to Ray for this block, and yield whether that started a private instance.

    Do nothing if Ray is already initialised. Otherwise join the cluster at ``address`` or, if that
    is None, start a local instance with ``worker_count`` CPUs. Disconnect on exit.
    """
    would_upload = _import_ray()
    import ray

    if ray.is_initialized():
        yield False
        return
    with ExitStack() as stack:
        settings = {} if address else stack.enter_context(isolate_ray())
        launcher = stack.enter_context(ThreadPoolExecutor(1, "distfish"))
        # Ray replaces the SIGTERM handler when it starts, and resets it when it stops.
        stack.callback(preserve_signal_handlers()(ray.shutdown))
        if address:
            with preserve_signal_handlers():
                _join_cluster(address, would_upload)
        elif threading.current_thread() is threading.main_thread():
            _start_private_ray(worker_count, settings)
        else:
            # Linux kills Ray's processes when the thread that started them ends.
            launcher.submit(_start_private_ray, worker_count, settings).result()
        yield not address


def _start_private_ray(worker_count: int | None, settings: dict[str, Any]) -> None:
    """Start a local Ray with ``worker_count`` CPUs, passing ``settings`` to ``ray.init``."""
    import ray

    # SLURM signals every process, and a driver that loses its node exits without cleanup.
    with allow_forks(), block_termination_signals(), preserve_signal_handlers():
        ray.init("local", num_cpus=worker_count or get_core_limit(), **settings, **_LOG_SETTINGS)


@cache
def _import_ray() -> bool:
    """Import Ray, and return whether it would upload the working directory to a cluster.

    Under ``uv run`` it does, including any data, unless that is disabled before its first import.
    """
    is_disabled = os.environ.get(_UV_UPLOAD_VARIABLE, "").lower() in ("0", "false")
    is_too_late = "ray" in sys.modules and not is_disabled
    with override_environment({_UV_UPLOAD_VARIABLE: "0"}):
        import ray  # noqa: F401
    return is_too_late and "UV_RUN_RECURSION_DEPTH" in os.environ


def _join_cluster(address: str, would_upload: bool) -> None:
    """Connect to the Ray cluster at ``address``, or raise ``ResourceError``.

    Refuse if ``would_upload``, which says that Ray would upload the working directory.
    """
    import ray

    if would_upload:
        raise ResourceError(
            "Under `uv run`, Ray would upload the working directory to the cluster. "
            f"Set {_UV_UPLOAD_VARIABLE}=0 before ray is imported, or call ray.init() yourself."
        )
    try:
        ray.init(address, **_LOG_SETTINGS)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise ResourceError(f"Cannot join Ray at {address}: {error}") from error
