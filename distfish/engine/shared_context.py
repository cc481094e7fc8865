"""Reference counting for process-wide state, such as the Ray connection and the BLAS limit."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from threading import RLock


class SharedContext:
    """Keeps context managers open until all of their users have released them. Thread-safe."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._stack = ExitStack()
        self._user_count = 0

    def add_user[Value](self, make_context: Callable[[], AbstractContextManager[Value]]) -> Value:
        """Increment the reference count, enter ``make_context()``, and return its value.

        The context stays open until ``remove_user`` has brought the count back to zero.
        """
        with self._lock:
            value = self._stack.enter_context(make_context())
            self._user_count += 1
            return value

    def remove_user(self) -> None:
        """Decrement the reference count and, at zero, exit all contexts that were entered."""
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._stack.close()
