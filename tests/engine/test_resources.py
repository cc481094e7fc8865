"""distfish respects the machine's limits, and restores process-wide settings."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from threadpoolctl import threadpool_info, threadpool_limits

import distfish
from distfish.analyses.fishing.profiles import FishingBuilder
from distfish.analyses.ranking import tree_cut, wgcna
from distfish.engine import resources


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write_cgroups(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(resources, "_MEMBERSHIP_FILE", tmp_path / "membership")
        monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)

    return write_cgroups


@pytest.mark.parametrize("limited", ["slurm/job/step", "slurm/job", "."])
@pytest.mark.parametrize(
    ("membership", "file", "unlimited"),
    [
        ("0::/slurm/job/step", "{}/memory.max", "max"),
        ("5:cpu:/other\n4:memory:/slurm/job/step", "memory/{}/memory.limit_in_bytes", 2**63),
    ],
    ids=["v2", "v1"],
)
def test_the_cgroup_memory_limit_applies(cgroups, truth, membership, file, unlimited, limited):
    limits = {"slurm/job/step": unlimited, "other": 1, limited: 2_000_000}
    cgroups(membership, {file.format(group): limit for group, limit in limits.items()})
    with pytest.raises(distfish.ResourceError, match=r"allows 0\.002 GB"):
        distfish.fish(truth.tissues, bait=truth.bait)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/pod/job", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("2:cpu,cpuacct:/gone", {"cpu/cpu.cfs_quota_us": 50, "cpu/cpu.cfs_period_us": 100}, 1),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 8),
    ],
)
def test_a_quota_limits_the_cores(cgroups, monkeypatch, membership, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    cgroups(membership, files)
    assert resources.get_core_limit() == expected


def test_blas_has_one_thread_only_while_work_runs(truth, monkeypatch):
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    thread_counts, build_dataset = [], FishingBuilder.__call__
    monkeypatch.setattr(
        FishingBuilder,
        "__call__",
        lambda *a: thread_counts.append(get_thread_counts()) or build_dataset(*a),
    )
    with (
        threadpool_limits(2),
        distfish.Session(truth.tissues["tissue_1"], engine="threads", rounds=5) as session,
    ):
        session.fish(truth.bait)
        assert 1 not in get_thread_counts()
    assert thread_counts == [{1}]


def test_each_kind_of_processor_has_separate_compiled_files(tmp_path):
    (tmp_path / "kernel.py").write_text(
        "import distfish.analyses.jit\ndistfish.analyses.jit.compile_cached(lambda: 1)()"
    )
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for processor in ({}, {"NUMBA_CPU_NAME": "generic"}, {}):
        environment = os.environ | cache | processor
        subprocess.run([sys.executable, tmp_path / "kernel.py"], env=environment, check=True)
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.nbc"))) == 2


@pytest.mark.parametrize(("platform", "is_used"), [("win32", True), ("linux", False)])
def test_a_long_temporary_directory_is_used_on_windows(monkeypatch, platform, is_used):
    from distfish.engine.ray_isolation import choose_temporary_parent

    directory = r"C:\Users\someone\AppData\Local\Temp"
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", directory)
        patch.setattr(sys, "platform", platform)
        assert choose_temporary_parent() == (directory if is_used else "/tmp")


@pytest.mark.parametrize("levels", [3, 10**6], ids=["ties", "distinct"])
def test_the_interruptible_linkage_equals_scipys(levels):
    distances = np.random.default_rng(0).integers(levels, size=200 * 199 // 2) / 2**20
    overlap = (1 - squareform(distances)).astype(np.float32)
    np.testing.assert_allclose(
        tree_cut.compute_average_linkage(overlap), linkage(distances, "average")
    )


def test_the_interruptible_product_spans_its_tiles(monkeypatch):
    monkeypatch.setattr(wgcna, "_TILE_SIZE", 16)
    rows = np.random.default_rng(0).normal(size=(50, 9))
    np.testing.assert_allclose(
        wgcna.compute_adjacency(rows, 2), (rows @ rows.T) ** 2 * (1 - np.eye(50))
    )
