"""Measure the time and memory of calls and commands."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

DISTFISH = [sys.executable, "-m", "distfish"]


class Measurement(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def time_call(function: Callable[[], object]) -> float:
    """Return the wall-clock seconds that `function()` takes."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _measure_memory(process: psutil.Process) -> int:
    """Return the current bytes of `process` and its children, or its peak if it has none."""
    children = process.children(recursive=True)
    if children:
        return sum(member.memory_full_info().pss for member in [process, *children])
    match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * int(match[1]) if match else 0


def run_command(*command: object, **environment: str) -> Measurement:
    """Run `command` with extra `environment` variables, and exit if it fails.

    The memory is the peak of the process and all its children, with shared pages counted once.
    """
    peak_bytes, start = 0, time.perf_counter()
    with psutil.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    ) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=0.25)[0]
                break
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, _measure_memory(process))
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output}")
    return Measurement(time.perf_counter() - start, peak_bytes / 1e9, output)
