"""Sweeps on a real Ray of several nodes, with parts of it killed on the way."""

import signal
import subprocess
import threading

import pytest
import ray
from ray.cluster_utils import Cluster

import distfish
from tests.support import DISTFISH_COMMAND, assert_tables_equal, find_ray_processes, wait_until

pytestmark = [pytest.mark.ray, pytest.mark.slow]

ROUNDS = 3000
NODE = {"num_cpus": 1, "object_store_memory": 200 << 20}


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False}
    )
    for _ in range(2):
        cluster.add_node(**NODE)
    yield cluster
    cluster.shutdown()


@pytest.fixture(scope="module")
def expected(tissue_files):
    return distfish.fish(tissue_files[0], bait=tissue_files[1], rounds=ROUNDS)


@pytest.fixture
def sweep(cluster, tissue_files, tmp_path):
    """A function that starts the sweep in a new driver, and returns once its tasks are running."""
    arguments = [
        tissue_files[0],
        "--bait",
        tissue_files[1],
        "--out",
        tmp_path,
        "--address",
        cluster.address,
    ]
    drivers = []

    def start_sweep():
        options = ["--rounds", str(ROUNDS), "--batch-rounds", "20"]
        drivers.append(subprocess.Popen([*DISTFISH_COMMAND, "sweep", *arguments, *options]))
        wait_until(lambda: list(tmp_path.glob("_ledger/*.json")) and find_ray_processes("run_task"))
        assert not distfish.open_results(tmp_path).run["complete"]
        return drivers[-1]

    yield start_sweep
    for driver in drivers:
        driver.kill()


def find_node(cluster, process):
    raylets = {
        node.all_processes["raylet"][0].process.pid: node for node in cluster.list_all_nodes()
    }
    return next(raylets[parent.pid] for parent in process.parents() if parent.pid in raylets)


@pytest.mark.parametrize("process_name", ["run_task", "TissueActor"])
def test_a_sweep_survives_a_killed_worker_or_actor(sweep, expected, tmp_path, process_name):
    driver = sweep()
    for process in wait_until(lambda: find_ray_processes(process_name)):
        process.kill()
    assert driver.wait(300) == 0
    assert_tables_equal(distfish.open_results(tmp_path), expected)


def test_a_sweep_survives_losing_every_node_that_holds_a_tissue(sweep, cluster, expected, tmp_path):
    driver = sweep()
    assert find_node(cluster, find_ray_processes("TissueActor")[0]) is not cluster.head_node
    for node in list(cluster.worker_nodes):
        cluster.remove_node(node, allow_graceful=False)
    assert driver.poll() is None
    for _ in range(2):
        cluster.add_node(**NODE)
    assert driver.wait(300) == 0
    assert_tables_equal(distfish.open_results(tmp_path), expected)


def test_a_sweep_resumes_after_its_driver_is_killed(sweep, expected, tmp_path):
    driver = sweep()
    driver.kill()
    driver.wait()
    modification_times = {
        path: path.stat().st_mtime_ns for path in tmp_path.glob("tissues/*.parquet")
    }
    assert 0 < len(distfish.open_results(tmp_path).tissues) < 3
    assert sweep().wait(300) == 0
    assert_tables_equal(distfish.open_results(tmp_path), expected)
    assert all(path.stat().st_mtime_ns == time_ns for path, time_ns in modification_times.items())


def test_an_interrupt_in_a_notebook_stops_remote_work(cluster, tissue_files):
    def send_interrupt():
        try:
            busy_workers.extend(wait_until(lambda: find_ray_processes("run_task"), 60))
        finally:  # The sweep would run for an hour.
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    busy_workers = []
    with (
        ray.init(cluster.address),
        distfish.Session(tissue_files[0], batch_rounds=10**6) as session,
    ):
        session.fish(tissue_files[1], rounds=1)
        threading.Timer(3, send_interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            session.fish(tissue_files[1], rounds=10**6)
        assert busy_workers
        wait_until(lambda: not find_ray_processes("run_task"), 60)
        assert session.fish(tissue_files[1], rounds=10).run["complete"]
