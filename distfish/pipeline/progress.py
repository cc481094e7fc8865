"""Progress: a bar in terminals and notebooks, plain lines in logs."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

_LOG_SECONDS = 15


class _LogStream:
    """A file-like object that logs each line written to it."""

    def write(self, text: str) -> None:
        """Log the stripped ``text`` at the INFO level, unless it is blank."""
        if text.strip():
            log.info("%s", text.strip())


@contextmanager
def show_progress(total: int, is_enabled: bool) -> Iterator[Callable[[float], Any]]:
    """Show a progress bar up to ``total``, and yield a function that adds an increment to it."""
    line_format = "{percentage:3.0f}% done in {elapsed}, {remaining} left"
    style: dict[str, Any] = {"bar_format": "{bar:30} " + line_format, "leave": False}
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        style = {"bar_format": line_format, "file": _LogStream(), "leave": False}
        style |= {"mininterval": _LOG_SECONDS, "delay": _LOG_SECONDS}
    with tqdm(total=total, disable=not is_enabled, smoothing=0, miniters=0, **style) as bar:
        yield lambda increment: bar.update(min(increment, total - bar.n))
