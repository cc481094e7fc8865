"""Clusters whose nodes are missing, too small or short-lived."""

import os
import signal
import subprocess

import pytest
import ray
from ray.cluster_utils import Cluster

import distfish
from distfish.analyses.fishing.profiles import FishingBuilder
from distfish.core.tasks import Task
from distfish.io.gene_sets.baits import read_baits
from distfish.options.preparation import PreparationOptions
from distfish.options.study import StudyOptions
from distfish.pipeline.context import open_validated_context
from tests.support import (
    DISTFISH_COMMAND,
    assert_tables_equal,
    find_ray_processes,
    run_pairs,
    wait_until,
)

pytestmark = [pytest.mark.ray, pytest.mark.slow]

NODE = {"num_cpus": 1, "object_store_memory": 100 << 20}
SMALL_MEMORY = 5_000_000
"""Bytes. The first tissue needs about twice that."""


@pytest.fixture
def cluster():
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False}
    )
    yield cluster
    ray.shutdown()
    cluster.shutdown()


@pytest.fixture
def sweep(cluster, tissue_files, tmp_path):
    """The driver of a sweep, and a function that returns its log."""
    arguments = [
        tissue_files[0] / "tissue_1.tsv",
        "--bait",
        tissue_files[1],
        "--out",
        tmp_path / "out",
    ]
    with (tmp_path / "log").open("w") as log:
        options = ["--rounds", "5", "--address", cluster.address]
        driver = subprocess.Popen([*DISTFISH_COMMAND, "sweep", *arguments, *options], stderr=log)
    yield driver, (tmp_path / "log").read_text
    driver.kill()


def test_the_driver_logs_that_it_waits_for_a_worker(cluster, sweep):
    driver, read_log = sweep
    wait_until(lambda: "Waiting for a worker" in read_log(), 45)
    cluster.add_node(**NODE)
    assert driver.wait(120) == 0


def test_a_tissue_waits_for_a_node_that_has_its_memory(cluster, sweep):
    driver, read_log = sweep
    cluster.add_node(**NODE, memory=SMALL_MEMORY)
    wait_until(lambda: driver.poll() is not None or "Waiting for a node with 0.01" in read_log())
    assert driver.poll() is None
    cluster.add_node(**NODE)
    assert driver.wait(120) == 0


def test_a_tissue_fails_alone_if_no_large_node_starts(cluster, truth, monkeypatch):
    monkeypatch.setattr("distfish.engine.nodes.NODE_TIMEOUT_MINUTES", 0)
    cluster.add_node(**NODE, memory=SMALL_MEMORY)
    tissues = {"large": truth.tissues["tissue_1"], "small": truth.tissues["tissue_1"].iloc[:, :40]}
    results = distfish.sweep(tissues, bait=truth.bait, rounds=5, address=cluster.address)
    assert results.failed["tissue"].tolist() == ["large"]
    assert "minutes for a node with 0.01" in results.failed["reason"].iloc[0]


def test_losses_do_not_accumulate_across_tasks(cluster, truth, monkeypatch):
    monkeypatch.setattr("distfish.engine.retries.MAX_RETRIES", 2)
    node = cluster.add_node(**NODE)
    with distfish.Session(truth.tissues["tissue_1"], rounds=5, address=cluster.address) as session:
        first = session.fish(truth.bait)
        for _ in range(3):
            assert find_ray_processes("TissueActor")
            cluster.remove_node(node)
            node = cluster.add_node(**NODE)
            assert_tables_equal(session.fish(truth.bait), first)


def test_a_task_that_always_kills_its_process_fails(cluster, truth, monkeypatch):
    def make_plan(info, bait):
        yield [Task(0, lambda arrays: os.kill(os.getpid(), signal.SIGKILL), ())]

    monkeypatch.setattr("distfish.engine.retries.MAX_RETRIES", 1)
    cluster.add_node(**NODE)
    options = StudyOptions(address=cluster.address)
    with open_validated_context(
        truth.tissues["tissue_1"], read_baits(truth.bait), options
    ) as context:
        (result,) = run_pairs(context, FishingBuilder(PreparationOptions()), make_plan)
    assert "lost its process or node 2 times" in str(result.error)
