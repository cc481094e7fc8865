"""Owner-only temporary directories, which the next run removes if their process was killed.

A process holds an ``flock`` on a file in each of its directories. The kernel releases the lock
however the process ends, so a lock that can be acquired identifies an orphaned directory.
"""

import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

LOCK_FILE = ".distfish-lock"
"""Contains the host name, since locks on a network file system may be local to each host."""


@contextmanager
def create_temporary_directory(
    prefix: str = "distfish-", parent: str | None = None
) -> Iterator[str]:
    """Yield a new directory in ``parent`` (by default ``TMPDIR``), and remove it on exit.

    The directory contains only ``LOCK_FILE``. This user's orphaned directories with the same
    ``prefix`` and ``parent`` are removed first.
    """
    parent = parent or tempfile.gettempdir()
    with suppress(OSError):  # A parent can be writable without being listable.
        _remove_orphaned_directories(parent, prefix)
    directory = tempfile.mkdtemp(prefix=prefix, dir=parent)
    try:
        with open(os.path.join(directory, LOCK_FILE), "xb", buffering=0) as lock_file:
            if sys.platform != "win32":
                # The file stays empty until it is locked, and on a file system without locks.
                with suppress(OSError):
                    fcntl.flock(lock_file, fcntl.LOCK_EX)
                    lock_file.write(socket.gethostname().encode())
            yield directory
    finally:
        _remove_directory(Path(directory))


def _remove_orphaned_directories(parent: str, prefix: str) -> None:
    """Remove the directories ``parent/prefix*`` of this user and host whose process has ended."""
    if sys.platform == "win32":
        return
    for name in os.listdir(parent):
        if not name.startswith(prefix):
            continue
        directory = Path(parent, name)
        with suppress(OSError):  # It has no lock file, or a live process holds the lock.
            if directory.is_symlink() or directory.lstat().st_uid != os.geteuid():
                continue
            with open(directory / LOCK_FILE, "r+b") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if lock_file.read() == socket.gethostname().encode():
                    _remove_directory(directory)


def _remove_directory(directory: Path) -> None:
    """Delete ``directory`` and its contents, ignoring errors.

    The lock file is deleted last, so that the next run completes an interrupted removal.
    """
    with suppress(OSError):
        for path in directory.iterdir():
            if path.is_dir(follow_symlinks=False):
                shutil.rmtree(path, ignore_errors=True)
            elif path.name != LOCK_FILE:
                path.unlink()
    shutil.rmtree(directory, ignore_errors=True)
