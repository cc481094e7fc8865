"""Make a job scheduler's SIGTERM, or a closed terminal's SIGHUP, unwind the stack like Ctrl-C."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CLEANUP_SECONDS = 10


class _ExitHandler:
    """Raises ``SystemExit`` with the shell's exit status for the signal."""

    block_count = 0
    """The active ``exit_on_termination_signal`` blocks. Two sessions may end in either order."""
    last_signal_time = -math.inf

    def __call__(self, number: int, frame: FrameType | None) -> None:
        """Handle the signal ``number`` by raising ``SystemExit(128 + number)``.

        Ignore it within ``_CLEANUP_SECONDS`` of the last such exit. If no
        ``exit_on_termination_signal`` block is active, restore the default handler and resend the
        signal, which terminates the process.
        """
        if not self.block_count:  # The last block ended outside the main thread.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # A terminal and its shell both send SIGHUP, and the second must not interrupt cleanup.
        elif time.monotonic() - self.last_signal_time > _CLEANUP_SECONDS:
            self.last_signal_time = time.monotonic()
            raise SystemExit(128 + number)


_handler = _ExitHandler()


@contextmanager
def exit_on_termination_signal() -> Iterator[None]:
    """Raise ``SystemExit`` on SIGTERM or SIGHUP in this block, so that cleanup code runs.

    A signal that the program already handles or ignores is not affected.
    """
    _handler.block_count += 1
    try:
        _replace_handler(signal.SIG_DFL, _handler)
        yield
    finally:
        _handler.block_count -= 1
        if not _handler.block_count:
            _replace_handler(_handler, signal.SIG_DFL)
            _handler.last_signal_time = -math.inf


@contextmanager
def preserve_signal_handlers() -> Iterator[None]:
    """Restore the SIGTERM and SIGHUP handlers on exit, in case a library replaces them."""
    previous = {number: signal.getsignal(number) for number in _list_settable_signals()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            if handler is not None:  # A handler that was not set from Python cannot be restored.
                signal.signal(number, handler)


@contextmanager
def block_termination_signals() -> Iterator[None]:
    """Block SIGTERM and SIGHUP. Processes started here inherit the mask, and need SIGKILL."""
    if sys.platform == "win32":
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _replace_handler(old: object, new: _ExitHandler | signal.Handlers) -> None:
    """Install ``new`` for SIGTERM and SIGHUP where the handler is ``old``; main thread only."""
    for number in _list_settable_signals():
        if signal.getsignal(number) is old:
            signal.signal(number, new)


def _list_settable_signals() -> list[signal.Signals]:
    """Return SIGTERM and SIGHUP in the main thread, or [] in others, which cannot set handlers."""
    return _SIGNALS if threading.current_thread() is threading.main_thread() else []
