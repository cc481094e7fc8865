"""A thread pool that, unlike an executor, can interrupt running calls, and the BLAS limit."""

import ctypes
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import lru_cache, partial
from queue import SimpleQueue
from threading import Thread, get_ident
from typing import Any

from threadpoolctl import ThreadpoolController

from distfish.engine.shared_context import SharedContext

_STOP_TIMEOUT_SECONDS = 3
_blas_limit = SharedContext()


@lru_cache(1)
def _get_controller(_module_count: int) -> ThreadpoolController:
    """Return a cached threadpoolctl controller of the loaded BLAS and OpenMP libraries.

    ``_module_count``, the number of imported modules, is only the cache key: scanning for libraries
    takes milliseconds, and only an import can add one.
    """
    return ThreadpoolController()


def limit_blas_threads() -> ExitStack:
    """Limit BLAS to one thread, until the returned context manager exits.

    With more threads, rounding and therefore the capture counts could vary. The limit is
    process-wide, so it is lifted when the last caller exits.
    """
    _blas_limit.add_user(lambda: _get_controller(len(sys.modules)).limit(limits=1))
    stack = ExitStack()
    stack.callback(_blas_limit.remove_user)
    return stack


class StoppableThreads:
    """Runs calls on up to ``thread_count`` threads. BLAS is single-threaded until ``stop``."""

    def __init__(self, thread_count: int) -> None:
        """Limit BLAS to one thread until ``stop``. Threads start as calls are submitted."""
        self._thread_count = thread_count
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._busy_ids: set[int] = set()
        self._is_stopped = False
        self._limit = limit_blas_threads()

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """Queue ``call``, and return the future of its result."""
        future: Future[Any] = Future()
        self._calls.put((future, call))
        if len(self._threads) < self._thread_count:
            thread = Thread(target=self._run_worker, name="distfish", daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def stop(self) -> None:
        """Raise ``SystemExit`` in each busy thread, and wait up to ``_STOP_TIMEOUT_SECONDS``.

        A thread in compiled code receives the exception when it returns to Python. The threads are
        daemons, so they do not delay the exit of the process.
        """
        with self._limit:
            self._is_stopped = True
            # Wake idle threads, since a blocked thread does not receive the exception.
            for _ in range(self._thread_count):
                self._calls.put(None)
            for thread_id in self._busy_ids.copy():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread_id), ctypes.py_object(SystemExit)
                )
            deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
            for thread in self._threads:
                thread.join(max(0, deadline - time.monotonic()))

    def _run_worker(self) -> None:
        """Run queued calls until the pool stops."""
        try:
            while job := self._calls.get():
                self._run_call(*job)
        except SystemExit:
            return

    def _run_call(self, future: Future[Any], call: Callable[[], Any]) -> None:
        """Run ``call`` and set its result or exception on ``future``, unless the pool has stopped.

        During the call, this thread is marked busy, so that ``stop`` can interrupt it.
        """
        self._busy_ids.add(get_ident())
        try:
            if self._is_stopped:
                return
            complete_future = partial(future.set_result, call())
        except BaseException as error:
            complete_future = partial(future.set_exception, error)
        finally:
            self._busy_ids.discard(get_ident())
        complete_future()
