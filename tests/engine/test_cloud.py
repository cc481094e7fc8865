"""Object storage against a real S3 server, and a submitted job on two hosts."""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import s3fs
from moto.server import ThreadedMotoServer

import distfish
from distfish.store import lease
from distfish.store.directory import StorageDirectory
from distfish.store.encoding import EncodedResults
from distfish.store.writer import ResultWriter, open_writer
from tests.support import DISTFISH_COMMAND, assert_tables_equal, find_ray_processes, wait_until

AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture
def bucket(tissue_files, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    for name, value in (AWS_ENVIRONMENT | {"AWS_ENDPOINT_URL": endpoint}).items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    store, name = s3fs.S3FileSystem(), uuid.uuid4().hex
    store.mkdir(name)
    store.put(f"{tissue_files[0]}/", f"{name}/tissues/", recursive=True)
    yield f"s3://{name}"
    server.stop()


@pytest.mark.slow
def test_inputs_cache_and_results_work_in_s3(bucket, tissue_files):
    options = {
        "bait": tissue_files[1],
        "rounds": 20,
        "out": f"{bucket}/out",
        "cache": f"{bucket}/cache",
    }
    distfish.fish(f"{bucket}/tissues/tissue_1.tsv", **options)
    with (
        open_writer(StorageDirectory(f"{bucket}/out")),
        pytest.raises(distfish.StoreError, match="Another run"),
    ):
        distfish.fish(f"{bucket}/tissues", **options)
    distfish.fish(f"{bucket}/tissues", **options)
    expected = distfish.fish(tissue_files[0], bait=tissue_files[1], rounds=20)
    assert_tables_equal(distfish.open_results(f"{bucket}/out"), expected, ("cfr", "tissues"))
    with pytest.raises(distfish.StoreError, match="something other"):
        distfish.fish(tissue_files[0], bait=tissue_files[1], out=f"{bucket}/tissues")


@pytest.mark.slow
def test_tasks_write_partitions_directly_in_s3(bucket, tissue_files, truth, monkeypatch):
    options = {"bait": {"1": truth.bait, "2": truth.bait[:12]}, "rounds": 20}
    expected = distfish.fish(tissue_files[0], **options)
    received, write = [], ResultWriter.commit

    def record_commit(store, kind, encoded):
        if isinstance(encoded, EncodedResults):
            received.extend(
                part for tables in encoded.partitions.values() for part in tables.values()
            )
        write(store, kind, encoded)

    monkeypatch.setattr(ResultWriter, "commit", record_commit)
    monkeypatch.setattr("distfish.engine.delegation.MAX_STEPPED_COUNT", 0)
    results = distfish.fish(tissue_files[0], out=f"{bucket}/out", **options)
    assert_tables_equal(results, expected, expected.tables)
    assert set(map(type, received)) == {int}


def test_a_second_call_sees_new_and_replaced_objects(bucket, tissue_files):
    def count_samples():
        tissues = distfish.probe(f"{bucket}/few", bait=tissue_files[1]).tissues
        return dict(zip(tissues["tissue"], tissues["samples"], strict=True))

    client = s3fs.S3FileSystem(skip_instance_cache=True)
    client.put_file(tissue_files[0] / "tissue_1.tsv", f"{bucket}/few/a.tsv")
    assert count_samples() == {"a": 120}
    client.put_file(tissue_files[0] / "tissue_2.tsv", f"{bucket}/few/b.tsv")
    assert count_samples() == {"a": 120, "b": 90}
    client.put_file(tissue_files[0] / "tissue_2.tsv", f"{bucket}/few/a.tsv")
    assert count_samples() == {"a": 90, "b": 90}


def test_a_mistyped_cache_bucket_is_not_created(bucket, tissue_files):
    with pytest.raises(distfish.StoreError, match=f"Cannot write to {bucket}x/cache"):
        distfish.probe(tissue_files[0], bait=tissue_files[1], cache=f"{bucket}x/cache")
    assert not s3fs.S3FileSystem(skip_instance_cache=True).exists(f"{bucket}x")


def test_derived_tables_repair_and_lease_expiry_work_in_s3(bucket, truth, monkeypatch):
    out, client = f"{bucket}/out", s3fs.S3FileSystem(skip_instance_cache=True)
    first = distfish.rank(truth.tissues, bait=truth.bait, out=out).ranking
    for name in ("old", "new"):
        distfish.enrich(out, gene_sets={name: truth.planted})
    assert distfish.open_results(out).enrichment["gene_set"].tolist() == ["new"]
    assert not client.find(f"{out}/_staged")
    client.rm_file(f"{out}/support/bait_set=bait/tissue=tissue_1/part.parquet")
    client.pipe_file(f"{out}/{lease.LEASE}", b"")
    with pytest.raises(distfish.StoreError, match="Another run"):
        distfish.rank(truth.tissues, bait=truth.bait, out=out)
    with monkeypatch.context() as patch:
        patch.setattr(lease, "EXPIRE_SECONDS", -1)
        results = distfish.rank(truth.tissues, bait=truth.bait, out=out)
    assert results.ranking.equals(first)
    assert results.support["tissue"].nunique() == 3
    assert not client.find(f"{out}/enrichment")


HEAD, WORKER = "10.77.0.1", "10.77.0.2"


class Host:
    """A network namespace with no route out, which lives as long as its first process."""

    def __init__(self, stack, environment):
        self.environment = environment
        command = "unshare --net --pid --fork --kill-child --mount-proc sleep 900"
        outer = stack.enter_context(psutil.Popen(command.split()))
        stack.callback(outer.kill)
        self.pid = wait_until(lambda: [p for p in outer.children() if p.name() == "sleep"])[0].pid

    def build_command(self, *arguments):
        return ["nsenter", "-t", str(self.pid), "--net", "--pid", "--mount", *map(str, arguments)]

    def run(self, *arguments):
        return subprocess.run(
            self.build_command(*arguments), env=self.environment, check=True, timeout=300
        )


@pytest.mark.ray
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("nsenter"), reason="makes namespaces")
@pytest.mark.slow
def test_a_submitted_job_runs_on_two_hosts_with_s3(tissue_files, tmp_path):
    ray = Path(sys.executable).with_name("ray")
    environment = (
        os.environ
        | AWS_ENVIRONMENT
        | {
            "AWS_ENDPOINT_URL": "http://127.0.0.1:5000",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": uuid.uuid4().hex,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "HOME": str(tmp_path),
        }
    )
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")  # No metadata.
    scratch = Path("/tmp") / f"ray{uuid.uuid4().hex[:6]}"
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        head, worker = Host(stack, environment), Host(stack, environment)
        link = f"link add wire netns {head.pid} type veth peer name wire netns {worker.pid}"
        subprocess.run(["ip", *link.split()], check=True)
        for host, address in ((head, HEAD), (worker, WORKER)):
            for step in (
                "link set lo up",
                f"address add {address}/24 dev wire",
                "link set wire up",
            ):
                host.run("ip", *step.split())
        moto = head.build_command(
            sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", 5000
        )
        server = subprocess.Popen(moto, env=environment, stderr=subprocess.DEVNULL)
        stack.callback(server.kill)

        node = ["--num-cpus=1", "--object-store-memory=200000000", "--disable-usage-stats"]
        head.run(
            ray, "start", "--head", f"--node-ip-address={HEAD}", f"--temp-dir={scratch}", *node
        )
        worker.run(ray, "start", f"--address={HEAD}:6379", f"--node-ip-address={WORKER}", *node)

        def run_s3_code(code):
            head.run(sys.executable, "-c", f"import s3fs; s3 = s3fs.S3FileSystem(); {code}")

        run_s3_code(
            f"s3.mkdir('study'); s3.put('{tissue_files[0]}/', 'study/tissues/', recursive=True)"
        )
        sweep = [
            "sweep",
            "s3://study/tissues",
            "--bait",
            tissue_files[1],
            "--out",
            "s3://study/out",
        ]
        options = ["--address", "auto", "--rounds", 2000, "--batch-rounds", 20]
        submit = [ray, "job", "submit", "--address=http://127.0.0.1:8265", "--", *DISTFISH_COMMAND]
        job = subprocess.Popen(head.build_command(*submit, *sweep, *options), env=environment)
        stack.callback(job.kill)
        active_hosts = set()

        def poll_job():
            active_hosts.update(
                host for host in (head, worker) if find_ray_processes("run_task", host.pid)
            )
            return job.poll() is not None

        wait_until(poll_job, 300)
        assert job.returncode == 0
        assert active_hosts == {head, worker}
        run_s3_code(f"s3.get('study/out/', '{tmp_path}/out/', recursive=True)")
    expected = distfish.fish(tissue_files[0], bait=tissue_files[1], rounds=2000)
    assert_tables_equal(distfish.open_results(tmp_path / "out"), expected)
