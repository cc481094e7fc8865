"""Restrict a private Ray instance to this machine and this user.

By default Ray listens on the network, and its API server queries cloud metadata addresses.
No public setting disables either, so this module, and no other, patches Ray's private API.
"""

import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from ipaddress import ip_address
from itertools import chain
from typing import Any

import psutil

from distfish.core.errors import ResourceError
from distfish.engine.resources import get_memory_limit
from distfish.system.temporary import create_temporary_directory

_MAX_PARENT_LENGTH = 20
"""Ray's socket paths add up to 83 bytes to the parent directory, and may have 103."""
_STORE_FRACTION = 0.3
"""Ray's default fraction of the memory for its object store."""
_MAX_STORE_BYTES = 8e9
"""Ray refuses a much larger object store if shared memory is small."""


@contextmanager
def isolate_ray() -> Iterator[dict[str, Any]]:
    """Confine Ray to this machine and user, and yield keyword arguments for ``ray.init``.

    Start and stop that instance inside the block, whose exit undoes the patches and removes Ray's
    temporary directory. Raise ``ResourceError`` if this version of Ray cannot be confined.
    """
    with ExitStack() as stack:
        try:
            _patch_ray(stack)
        except (ImportError, AttributeError) as error:
            raise _make_isolation_error(f"has changed ({error})") from error
        # Ray makes its directory accessible to all users, so it needs an owner-only parent.
        parent = stack.enter_context(create_temporary_directory("ray", choose_temporary_parent()))
        memory_bytes = get_memory_limit()
        directory = os.path.join(parent, "r")
        settings = {"include_dashboard": False, "_temp_dir": directory, "_memory": memory_bytes}
        if memory_bytes < psutil.virtual_memory().total:  # Ray ignores a SLURM job's limit.
            store_bytes = min(_STORE_FRACTION * memory_bytes, _MAX_STORE_BYTES)
            settings["object_store_memory"] = int(store_bytes)
        yield settings


def choose_temporary_parent() -> str:
    """Return the temporary directory, or /tmp if that path is too long for Ray's sockets.

    On Windows the sockets are not files, so any length is allowed.
    """
    directory = tempfile.gettempdir()
    is_usable = sys.platform == "win32" or len(os.fsencode(directory)) <= _MAX_PARENT_LENGTH
    return directory if is_usable else "/tmp"


@contextmanager
def override_environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set the environment variables ``values`` in this block, and restore them on exit."""
    previous = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(previous)


def _make_isolation_error(problem: str) -> ResourceError:
    """Return the error for a Ray that cannot be isolated. ``problem`` completes "Ray 2.x ..."."""
    import ray

    return ResourceError(
        f"Ray {ray.__version__} {problem}, so distfish cannot restrict it to this machine and "
        "this user. Upgrade distfish, or use --engine=threads."
    )


def _patch_ray(stack: ExitStack) -> None:
    """Patch Ray to use only loopback and token authentication, until ``stack`` closes."""
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    core = import_module("ray._raylet")
    token_loader = core.AuthenticationTokenLoader.instance()

    def reload_token() -> None:
        """Make Ray read its authentication settings again; it caches the first token it reads."""
        core.Config.initialize("")
        token_loader.reset_cache()

    def kill_process_tree(node: Node, **options: Any) -> None:
        """Kill the processes of ``node`` and their descendants.

        They block SIGTERM, and none may write to Ray's directory after it is removed.
        """
        descendants = []
        for process_info in chain(*node.all_processes.values()):
            with suppress(psutil.Error):
                descendants += psutil.Process(process_info.process.pid).children(recursive=True)
        kill_all(node, **options | {"allow_graceful": False})
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()

    kill_all = Node.kill_all_processes
    replacements = [
        (ray_constants, "ENABLE_RAY_CLUSTER", False),
        (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        (Node, "start_api_server", lambda *_, **__: None),
        (Node, "start_monitor", lambda _: None),  # Nothing scales, and no log is shown.
        (Node, "start_log_monitor", lambda _: None),
        (Node, "kill_all_processes", kill_process_tree),
    ]
    for owner, name, value in replacements:
        stack.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
    stack.callback(reload_token)
    variables = {
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Ray would store one in the home directory.
    }
    stack.enter_context(override_environment(variables))
    reload_token()
    if core.get_authentication_mode() != core.AuthenticationMode.TOKEN:
        raise _make_isolation_error("does not turn token authentication on")
    get_address: Callable[[], str] = ray.util.get_node_ip_address
    if not ip_address(get_address()).is_loopback:
        raise _make_isolation_error("would listen on the network")
