"""A signalled run stops promptly, and leaves no files, lease or threads."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import distfish
from tests.support import (
    CAPTURE_STDERR,
    DISTFISH_COMMAND,
    find_ray_processes,
    wait_for_exit,
    wait_until,
)

SCRIPT = """
import sys, distfish
distfish.sweep(sys.argv[1], bait=sys.argv[2], out=sys.argv[3], engine=sys.argv[4], rounds=10**6)
"""
RAY = pytest.param("ray", marks=[pytest.mark.ray, pytest.mark.slow])


@pytest.fixture
def scratch():
    """Short enough for Ray's sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Path(directory)


def wait_for_cpu_time(process, seconds):
    """Wait until a thread besides the main one has computed for ``seconds``."""
    threads = psutil.Process(process.pid).threads
    wait_until(lambda: any(t.id != process.pid and t.user_time > seconds for t in threads()))


@pytest.mark.parametrize("engine_name", ["threads", RAY])
@pytest.mark.parametrize(
    ("caller", "name"), [("command", "SIGTERM"), ("script", "SIGTERM"), ("script", "SIGHUP")]
)
def test_a_signal_leaves_no_files_and_no_lease(
    tissue_files, tmp_path, scratch, engine_name, caller, name
):
    directory, bait = tissue_files
    options = ["--bait", bait, "--out", tmp_path, "--engine", engine_name, "--rounds", "1000000"]
    command = {
        "command": [*DISTFISH_COMMAND, "sweep", directory, *options],
        "script": [sys.executable, "-c", SCRIPT, directory, bait, tmp_path, engine_name],
    }[caller]
    number = getattr(signal, name)
    driver = subprocess.Popen(
        ["env", "--default-signal", f"TMPDIR={scratch}", *command],
        start_new_session=True,
        **CAPTURE_STDERR,
    )
    if engine_name == "ray":
        wait_until(lambda: find_ray_processes("run_task"))
    else:
        wait_for_cpu_time(driver, 0.5)
    assert list(scratch.iterdir())
    for process in [*psutil.Process(driver.pid).children(recursive=True), driver]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)  # SLURM signals every process of the job.
    status, stderr = wait_for_exit(driver, 25)  # It kills them 30 seconds later.
    assert not list(scratch.iterdir()), (status, stderr)
    assert not (tmp_path / "_writer.json").exists()
    assert status == 128 + number
    assert "Traceback" not in stderr


@pytest.mark.parametrize("engine_name", ["threads", RAY])
def test_the_users_signal_handlers_are_preserved(tissue_files, engine_name):
    received = []
    previous_sigterm = signal.signal(signal.SIGTERM, lambda *_: received.append(1))
    previous_sighup = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        with distfish.Session(tissue_files[0], engine=engine_name, rounds=5, workers=1) as session:
            session.fish(tissue_files[1])
            signal.raise_signal(signal.SIGTERM)
        assert signal.getsignal(signal.SIGHUP) is signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous_sigterm)
        signal.signal(signal.SIGHUP, previous_sighup)
    assert received == [1, 1]


@pytest.fixture(scope="module")
def large_input(tmp_path_factory):
    truth = distfish.simulate(tissues=1, silent=0, genes=16_000, samples=(60, 60))
    path = tmp_path_factory.mktemp("large_input") / "tissue.parquet"
    next(iter(truth.tissues.values())).to_parquet(path)
    return [path, "--bait", ",".join(truth.bait)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "work", ["rank --method wgcna", "fish --rounds 1000000 --batch-rounds 1000000"]
)
def test_an_interrupt_ends_long_work_and_logs_it(large_input, tmp_path, work):
    driver = subprocess.Popen(
        [*DISTFISH_COMMAND, *work.split(), *large_input, "--out", tmp_path], **CAPTURE_STDERR
    )
    wait_for_cpu_time(driver, 4)
    driver.send_signal(signal.SIGINT)
    status, stderr = wait_for_exit(driver, 20)
    assert status == 1
    assert "Stopping" in stderr
    assert "Traceback" not in stderr


def test_an_interrupted_preparation_does_not_continue_in_the_background(truth, monkeypatch):
    outcome = []

    def build_slowly(*_):
        try:
            os.kill(os.getpid(), signal.SIGINT)
            for _ in range(2000):
                time.sleep(0.01)
            outcome.append("completed")
        finally:
            outcome.append("exited")

    monkeypatch.setattr("distfish.analyses.fishing.profiles.FishingBuilder.__call__", build_slowly)
    with pytest.raises(KeyboardInterrupt):
        distfish.fish(truth.tissues["tissue_1"], bait=truth.bait)
    wait_until(lambda: not [t for t in threading.enumerate() if t.name.startswith("distfish")])
    assert outcome == ["exited"]


def test_a_signal_while_a_script_parses_leaves_no_files(tissue_files, scratch):
    script = """
import signal, sys, distfish
from distfish.io.matrices.spill import Spill
append = Spill.append
Spill.append = lambda *a: append(*a) or signal.raise_signal(signal.SIGTERM)
distfish.fish(sys.argv[1], bait=sys.argv[2])
"""
    environment = os.environ | {"TMPDIR": str(scratch)}
    status = subprocess.run(
        [sys.executable, "-c", script, *tissue_files], env=environment
    ).returncode
    assert not list(scratch.iterdir())
    assert status == 128 + signal.SIGTERM


def test_a_run_ends_under_a_profiler(tissue_files):
    script = (
        "import cProfile, sys, distfish\n"
        + "cProfile.run('distfish.rank(sys.argv[1], bait=sys.argv[2])')"
    )
    subprocess.run(
        [sys.executable, "-c", script, *tissue_files], check=True, capture_output=True, timeout=120
    )
