"""Exclude concurrent writers. Object stores have no locks, so a writer holds a renewed lease."""

import hashlib
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from distfish.core.errors import StoreError
from distfish.store.directory import StorageDirectory

LEASE = "_writer.json"
RENEW_SECONDS = 15
EXPIRE_SECONDS = 90


class BusyError(StoreError):
    """Another process is writing to the directory."""


@contextmanager
def acquire_lease(directory: StorageDirectory) -> Iterator[Callable[[], None]]:
    """Hold the lease of ``directory`` in this block, or raise ``BusyError``.

    Yield a function that raises ``StoreError`` if another writer has since taken over.
    """
    process = psutil.Process()
    token = uuid.uuid4().hex
    identity = {
        "token": token,
        "host": socket.gethostname(),
        "processes": _get_namespace_id(),
        "pid": process.pid,
        "started": process.create_time(),
    }
    stop, lost = threading.Event(), threading.Event()
    renewal_time = time.time()

    def serialize_lease() -> bytes:
        """Return the lease file's JSON: this writer's identity, and now as its renewal time."""
        return json.dumps(identity | {"renewed": time.time()}).encode()

    def renew_periodically() -> None:
        """Rewrite the lease every ``RENEW_SECONDS``, until it is released or taken over."""
        nonlocal renewal_time
        while not stop.wait(RENEW_SECONDS) and not lost.is_set():
            with suppress(StoreError):  # The next write of a result will report it.
                if read_lease_token(directory) == token:
                    directory.write(LEASE, serialize_lease())
                    renewal_time = time.time()
                else:
                    lost.set()

    def check_lease() -> None:
        """Raise ``StoreError`` if another writer has taken over the lease."""
        # A process that was suspended can wake long before its next renewal.
        is_overdue = time.time() - renewal_time > EXPIRE_SECONDS / 2
        if lost.is_set() or (is_overdue and read_lease_token(directory) != token):
            raise StoreError(f"Another run has taken over {directory.uri}, so this one stops.")

    _write_lease(directory, LEASE, serialize_lease())
    renewer = threading.Thread(target=renew_periodically, daemon=True)
    renewer.start()
    try:
        yield check_lease
    finally:
        stop.set()
        renewer.join()
        with suppress(StoreError):  # It expires by itself.
            if read_lease_token(directory) == token:
                directory.remove_path(LEASE)


def read_lease_token(directory: StorageDirectory) -> str | None:
    """Return the token of the current lease on ``directory``, or None if there is no valid one."""
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(directory.read(LEASE) or b"")["token"])
    return None


def _write_lease(directory: StorageDirectory, name: str, lease: bytes) -> None:
    """Write ``lease`` to the file ``name``, or raise ``BusyError`` if a live process holds it."""
    race_error = BusyError(f"Another run has just started writing to {directory.uri}.")
    stale = _read_stale_lease(directory, name)
    if stale is None:
        if not directory.create_exclusive(name, lease):
            raise race_error
        return
    # A lock lets only one process replace a stale lease. It is a lease too, as its holder can die.
    lock_name = f"{LEASE}.{hashlib.sha256(name.encode() + stale).hexdigest()[:16]}"
    _write_lease(directory, lock_name, lease)
    try:
        if _read_stale_lease(directory, name) != stale:
            raise race_error
        directory.write(name, lease)
    finally:
        directory.remove_path(lock_name)


def _read_stale_lease(directory: StorageDirectory, name: str) -> bytes | None:
    """Return the lease file ``name`` of a dead writer, or None if absent. Raise if it is alive."""
    content = directory.read(name)
    if content is None:
        return None
    try:
        holder = json.loads(content)
        description = f" (process {holder['pid']} on {holder['host']})"
        is_alive = _is_holder_alive(holder)
    except ValueError, KeyError, TypeError:  # It is being written, or its writer was killed.
        description = ""
        is_alive = time.time() - directory.get_modification_time(name) < EXPIRE_SECONDS
    if is_alive:
        raise BusyError(
            f"Another run is writing to {directory.uri}{description}. If it has died, try again in "
            f"{EXPIRE_SECONDS} seconds."
        )
    return content


def _get_namespace_id() -> str:
    """Return an id of the PID namespace, since containers and machines can share a host name."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return str(round(psutil.boot_time()))


def _is_holder_alive(holder: dict[str, Any]) -> bool:
    """Return whether the writer described by ``holder``, a parsed lease file, is still alive.

    A local process must be running; any other must have renewed within ``EXPIRE_SECONDS``.
    """
    if (holder["host"], holder.get("processes")) != (socket.gethostname(), _get_namespace_id()):
        return bool(time.time() - holder["renewed"] < EXPIRE_SECONDS)
    try:
        process = psutil.Process(holder["pid"])
        # Process ids are reused, so the start time must match too.
        is_same = abs(process.create_time() - holder["started"]) < 2
        return bool(is_same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
