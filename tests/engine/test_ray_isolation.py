"""A Ray that distfish starts stays on this machine, and is gone afterwards."""

import ipaddress
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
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

pytestmark = [pytest.mark.ray, pytest.mark.slow]


def parse_addresses(trace):
    matches = re.findall(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"', trace)
    parsed = (ipaddress.ip_address(ipv4 or ipv6) for ipv4, ipv6 in matches)
    return {getattr(address, "ipv4_mapped", None) or address for address in parsed}


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_run_binds_and_connects_to_loopback_only(tissue_files, tmp_path):
    """This also fails if a release of Ray changes the private API that distfish relies on."""
    directory, bait = tissue_files
    long_directory = tmp_path / ("a long temporary directory " * 5)
    long_directory.mkdir()
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,execve", "-s", "200"]
    sweep = ["sweep", directory, "--bait", bait, "--out", tmp_path / "out", "--rounds", "20"]
    subprocess.run(
        [*trace, "-o", tmp_path / "trace", *DISTFISH_COMMAND, *sweep],
        env=os.environ | {"TMPDIR": str(long_directory), "RAY_ADDRESS": "127.0.0.1:1"},
        check=True,
    )
    calls = (tmp_path / "trace").read_text()
    assert "raylet" in calls
    assert "dashboard.py" not in calls
    assert parse_addresses(calls)
    assert [address for address in parse_addresses(calls) if not address.is_loopback] == []
    assert not list(long_directory.iterdir())


def test_an_interrupt_leaves_no_process(tissue_files, tmp_path):
    directory, bait = tissue_files
    sweep = ["sweep", directory, "--bait", bait, "--out", tmp_path, "--rounds", "1000000"]
    with psutil.Popen([*DISTFISH_COMMAND, *sweep], stderr=subprocess.PIPE, text=True) as driver:
        wait_until(lambda: find_ray_processes("run_task"))
        started = driver.children(recursive=True)
        driver.send_signal(signal.SIGINT)
        assert "Traceback" not in driver.communicate(timeout=120)[1]
    assert driver.returncode == 1
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in started), 60)
    assert not (tmp_path / "_writer.json").exists()


def test_no_other_user_can_reach_its_files_or_sockets(tissue_files):
    with tempfile.TemporaryDirectory(dir="/tmp") as shared, pytest.MonkeyPatch.context() as patch:
        os.chmod(shared, 0o777)
        patch.setattr(tempfile, "tempdir", shared)
        with distfish.Session(tissue_files[0], engine="ray", rounds=5, workers=1) as session:
            session.fish(tissue_files[1])
            (raylet,) = (p for p in psutil.Process().children() if p.name() == "raylet")
            # Objects spill to the directory of the session, which holds the sockets too.
            paths = re.findall(rf"{shared}/[\w./-]+", " ".join(raylet.cmdline()))
            assert any(Path(name).is_socket() for name in paths)
            modes = {path: stat.S_IMODE(path.stat().st_mode) for path in Path(shared).iterdir()}
            assert set(modes.values()) == {0o700}, modes


TWO_SESSIONS_SCRIPT = """
import os, sys, distfish, psutil
before = dict(os.environ)
for _ in range(2):
    with distfish.Session(sys.argv[1], engine="ray", rounds=5, workers=1) as session:
        assert session.fish(sys.argv[2]).run["complete"]
        (server,) = (
            p for p in psutil.Process().children()
            if p.name() == "gcs_server" and p.status() != "zombie"
        )
        print(server.environ().get("RAY_AUTH_MODE"), server.environ().get("RAY_AUTH_TOKEN"))
assert not [name for name in os.environ.keys() - before.keys() if "AUTH" in name]
"""


@pytest.mark.parametrize("is_writable", [False, True])
def test_a_private_ray_needs_no_home_directory_and_has_a_new_token(
    tissue_files, tmp_path, is_writable
):
    home = tmp_path / "home"
    if is_writable:
        home.mkdir()
    else:
        home.touch()  # Not even root can write below a file.
    stdout = subprocess.check_output(
        [sys.executable, "-c", TWO_SESSIONS_SCRIPT, *tissue_files],
        env=os.environ | {"HOME": str(home)},
        text=True,
    )
    assert not list(tmp_path.glob("home/*"))
    modes, tokens = zip(*map(str.split, stdout.splitlines()), strict=True)
    assert modes == ("token", "token")
    assert len(set(tokens)) == 2


def test_work_that_is_killed_for_memory_fails_with_the_cause(tissue_files, tmp_path):
    sweep = [
        "sweep",
        tissue_files[0] / "tissue_1.tsv",
        "--bait",
        tissue_files[1],
        "--out",
        tmp_path,
    ]
    always_full = {"RAY_memory_usage_threshold": "0.001", "RAY_memory_monitor_refresh_ms": "50"}
    status, stderr = wait_for_exit(
        subprocess.Popen(
            [*DISTFISH_COMMAND, *sweep], env=os.environ | always_full, **CAPTURE_STDERR
        )
    )
    assert status == 1
    assert "tissue_1 5 times, as its node ran out of memory" in stderr
    assert "Traceback" not in stderr
