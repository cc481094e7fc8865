"""The next run removes the temporary directories of a killed process, and no others."""

import os
import stat
import subprocess
import sys
import tempfile

import distfish

HOLD_SESSION = """
import sys, distfish
with distfish.Session(sys.argv[1]) as session:
    results = session.rank(sys.argv[2], support=False)
    print("ready", flush=True)
    sys.stdin.read()
"""


def test_a_run_removes_only_orphaned_directories(tissue_files, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    matrix, bait = tissue_files[0] / "tissue_1.tsv", tissue_files[1]
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_SESSION, matrix, bait],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline().strip() == b"ready"
        # The parsed copies, the session's atlas and the temporary run.
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o700] * 3
        live_paths = set(tmp_path.rglob("*"))
        distfish.rank(matrix, bait=bait)
        assert set(tmp_path.rglob("*")) == live_paths
        process.kill()
    user_file = tmp_path / "distfish-results" / "notes.txt"
    user_file.parent.mkdir()
    user_file.write_text("Not made by distfish.")
    distfish.rank(matrix, bait=bait)
    assert set(tmp_path.rglob("*")) == {user_file.parent, user_file}


def test_directories_of_other_hosts_and_users_and_link_targets_stay(tmp_path, monkeypatch):
    from distfish.system.temporary import LOCK_FILE, create_temporary_directory

    with create_temporary_directory(parent=str(tmp_path)) as directory:
        host_name = (tmp_path / directory / LOCK_FILE).read_text()
    owners = {"distfish-remote": "another-host", "distfish-orphan": host_name, "target": host_name}
    for name, host in owners.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / LOCK_FILE).write_text(host)
    (tmp_path / "distfish-link").symlink_to(tmp_path / "target")
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        with create_temporary_directory(parent=str(tmp_path)):
            assert (tmp_path / "distfish-orphan").exists()
    with create_temporary_directory(parent=str(tmp_path)):
        pass
    assert set(os.listdir(tmp_path)) == {"distfish-remote", "distfish-link", "target"}
    assert os.listdir(tmp_path / "target") == [LOCK_FILE]
