"""Keep a fork from coinciding with multithreaded BLAS in another thread.

Ray forks to start its processes. OpenBLAS then joins its worker threads, and deadlocks the process
if they are running another thread's matrix product.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from distfish.engine.thread_pool import limit_blas_threads

_condition = threading.Condition()
_blas_thread_ids: list[int] = []


@contextmanager
def delay_forks() -> Iterator[None]:
    """Make ``allow_forks`` wait until this block ends, as it may call multithreaded BLAS.

    A fork during such a call can deadlock. Several of these blocks can run concurrently.
    """
    with _condition:
        _blas_thread_ids.append(threading.get_ident())
    try:
        yield
    finally:
        with _condition:
            _blas_thread_ids.remove(threading.get_ident())
            _condition.notify_all()


@contextmanager
def allow_forks() -> Iterator[None]:
    """Wait for all ``delay_forks`` blocks to end, so that this block can fork safely.

    BLAS is limited to one thread until exit.
    """
    with limit_blas_threads():
        with _condition:
            _condition.wait_for(lambda: not _blas_thread_ids)
        yield
