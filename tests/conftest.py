import os
import signal
import socket
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings
from matplotlib import pyplot

import distfish

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A shell can start a job with interrupts ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    """Skip Ray tests on an open network, as by default Ray contacts cloud metadata addresses."""
    if item.get_closest_marker("ray") and [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("starts Ray: run it in a loopback-only network namespace, as `make test` does")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real data."""
    if "DISTFISH_TEST_DATA" not in os.environ:
        pytest.skip("needs real data: set DISTFISH_TEST_DATA")
    return Path(os.environ["DISTFISH_TEST_DATA"]).resolve()


@pytest.fixture(params=["threads", pytest.param("ray", marks=pytest.mark.ray)])
def engine(request):
    """The name of each engine. Ray is started once for a whole test module."""
    if request.param == "ray":
        request.getfixturevalue("private_ray")
    return request.param


@pytest.fixture(scope="module")
def private_ray():
    """A local Ray instance with two workers, shared by the tests of one module."""
    from distfish.engine.cluster import connect_ray

    with connect_ray(address=None, worker_count=2):
        yield


@pytest.fixture(scope="session")
def truth():
    """A simulation of two small tissues with a planted module, and one without."""
    return distfish.simulate(tissues=3, genes=3000, samples=(120, 90), planted=30, modules=4)


@pytest.fixture(scope="session")
def tissue_files(truth, tmp_path_factory):
    """A directory with a TSV file per tissue of `truth`, and the comma-separated bait genes."""
    directory = tmp_path_factory.mktemp("tissues")
    for name, table in truth.tissues.items():
        table.to_csv(directory / f"{name}.tsv", sep="\t")
    return directory, ",".join(truth.bait)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def gene_sets(truth):
    """The planted module of `truth`, and a set of other genes."""
    module = truth.bait + truth.planted
    others = [gene for gene in truth.tissues["tissue_1"].index if gene not in module]
    return {"module": module, "unrelated": others[:80]}


@pytest.fixture(scope="session")
def fish_run(truth, gene_sets, tmp_path_factory):
    """A run with stability and enrichment, whose second tissue lacks two planted genes."""
    tissues = truth.tissues | {"tissue_2": truth.tissues["tissue_2"].drop(truth.planted[:2])}
    options = {"rounds": 40, "stability": True, "replicates": 2, "stability_rounds": 10}
    results = distfish.fish(
        tissues, bait={"planted": truth.bait}, out=tmp_path_factory.mktemp("run"), **options
    )
    return distfish.enrich(results, gene_sets=gene_sets)


@pytest.fixture(scope="session")
def recommend_run(truth, tmp_path_factory):
    return distfish.recommend(
        truth.tissues, bait=truth.bait[:6], random_queries=39, out=tmp_path_factory.mktemp("run")
    )


@pytest.fixture(scope="session")
def rank_run(truth, gene_sets, tmp_path_factory):
    results = distfish.rank(
        truth.tissues,
        bait=truth.bait,
        method=["consensus", "mean"],
        out=tmp_path_factory.mktemp("run"),
    )
    return distfish.enrich(results, gene_sets=gene_sets)


@pytest.fixture(scope="session")
def evaluate_run(truth, gene_sets, tmp_path_factory):
    return distfish.evaluate(
        truth.tissues,
        gene_sets=gene_sets,
        method=["consensus", "mean"],
        out=tmp_path_factory.mktemp("run"),
    )
