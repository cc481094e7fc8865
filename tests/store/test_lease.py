"""A dead writer's lease expires, and a live one's is never taken."""

import json
import os
import socket
import time
from contextlib import ExitStack, suppress

import pytest

from distfish import StoreError
from distfish.store.directory import StorageDirectory
from distfish.store.lease import LEASE, acquire_lease

STALE_LEASE = {"token": "x", "host": "elsewhere", "pid": 1, "started": 0, "renewed": 0}


def acquire_and_release(path):
    with acquire_lease(StorageDirectory(path)):
        pass


@pytest.mark.parametrize("content", ["", '{"token": "a', "{}", "[1]"])
def test_an_empty_or_truncated_lease_holds_until_it_expires(tmp_path, content):
    (tmp_path / LEASE).write_text(content)
    with pytest.raises(StoreError, match="Another run"):
        acquire_and_release(tmp_path)
    os.utime(tmp_path / LEASE, (0, time.time() - 100))
    acquire_and_release(tmp_path)
    assert not os.listdir(tmp_path)


def test_only_a_writer_in_the_same_container_is_checked_by_process_id(tmp_path):
    with acquire_lease(StorageDirectory(tmp_path)):
        dead_lease = json.loads((tmp_path / LEASE).read_text()) | {"pid": 2**22 + 1}
    assert dead_lease["host"] == socket.gethostname()
    (tmp_path / LEASE).write_text(json.dumps(dead_lease | {"processes": "another"}))
    with pytest.raises(StoreError, match="Another run"):
        acquire_and_release(tmp_path)
    (tmp_path / LEASE).write_text(json.dumps(dead_lease))
    acquire_and_release(tmp_path)


@pytest.mark.parametrize("read_count", [1, 2, 3])
def test_only_one_of_two_writers_acquires_a_stale_lease(tmp_path, read_count):
    """The second writer starts just after the first writer's read number ``read_count``."""
    (tmp_path / LEASE).write_text(json.dumps(STALE_LEASE))
    first, holders, names = StorageDirectory(tmp_path), [], []

    def try_acquire(directory):
        with suppress(StoreError):
            holders.append(stack.enter_context(acquire_lease(directory)))

    def read(name):
        content = StorageDirectory.read(first, name)
        names.append(name)
        if len(names) == read_count:
            try_acquire(StorageDirectory(tmp_path))
        return content

    first.read = read
    with ExitStack() as stack:
        try_acquire(first)
        assert len(holders) == 1
        assert len(names) >= read_count


def test_a_writer_that_wakes_after_a_takeover_stops_at_once(tmp_path, monkeypatch):
    with acquire_lease(StorageDirectory(tmp_path)) as check:
        (tmp_path / LEASE).write_text(json.dumps(STALE_LEASE))
        later = time.time() + 1000
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(StoreError, match="taken over"):
            check()
