"""The store's writer, with synthetic tables."""

import pandas as pd
import pytest

import distfish
from distfish.core.schemas import TableSchema
from distfish.store import writer as writer_module
from distfish.store.directory import StorageDirectory
from distfish.store.manifest import build_manifest
from distfish.store.run import open_run
from tests.support import wait_until

BAITS = ["a", "b", "c"]
SCHEMAS = [
    TableSchema(name, "gene", "gene: string, discovery?: bool", partitioned=True)
    for name in ("cfr", "pooled")
]


@pytest.fixture
def start_run(tmp_path):
    return lambda *tissues: open_run(
        StorageDirectory(tmp_path),
        build_manifest(
            "fish",
            parameters={},
            context={},
            tissues=dict.fromkeys(tissues, ""),
            bait_sets={bait: [] for bait in BAITS},
        ),
        SCHEMAS,
    )


def make_tables(discoveries=1):
    return {
        "tissues": pd.DataFrame({"status": ["fished"], "discoveries": discoveries}),
        "cfr": pd.DataFrame({"gene": ["z", "y"], "discovery": [discoveries > 0, False]}),
        "bait": pd.DataFrame({"gene": ["z", "y"]}),
    }


def test_pairs_of_one_batch_share_a_file_and_are_read_in_order(start_run, tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "_MIN_COMMIT_SECONDS", 60)
    with start_run("t", "s") as store:
        for tissue in "ts":
            for bait in BAITS[::-1]:
                store.commit("pairs", {(bait, tissue): make_tables()})
            store.flush()
    assert len(list((tmp_path / "bait").iterdir())) == 2
    results = distfish.open_results(tmp_path)
    expected = [[bait, tissue, gene] for bait in BAITS for tissue in "st" for gene in "zy"]
    for name in ("bait", "cfr"):
        assert results.table(name, columns=["gene"]).to_numpy().tolist() == expected
        assert results.table(name, bait_set="b", tissue="t")["gene"].tolist() == ["z", "y"]


def test_a_finished_pair_does_not_wait_for_the_next(start_run, tmp_path):
    with start_run("t") as store:
        store.commit("pairs", {("a", "t"): make_tables()})
        wait_until(lambda: "tissues" in distfish.open_results(tmp_path).tables, 30)


def test_the_overall_stage_coexists_with_a_tissue_named_all(start_run, tmp_path):
    overall = {
        "pooled": pd.DataFrame({"gene": ["z"]}),
        "bait_sets": pd.DataFrame({"coherent": [True]}),
        "weights": pd.DataFrame({"weight": [1.0], "tissue": "liver"}),
    }
    with start_run("all") as store:
        for bait in BAITS:
            store.commit("pairs", {(bait, "all"): make_tables()})
        assert store.list_pending_overall() == BAITS
        for bait in BAITS:
            store.commit("overall", {(bait, "all"): overall})
    with start_run("all") as store:
        assert store.list_pending_overall() == []
        store.commit("pairs", {("b", "new"): make_tables()})
        assert store.list_pending_overall() == ["b"]
    results = distfish.open_results(tmp_path)
    assert results.bait_sets.to_numpy().tolist() == [["a", True], ["c", True]]
    assert results.weights.to_numpy().tolist() == [["a", "liver", 1], ["c", "liver", 1]]
    assert pd.read_parquet(tmp_path / "pooled")["bait_set"].tolist() == ["a", "c"]
    assert results.table("tissues", tissue="all")["bait_set"].tolist() == BAITS
    assert len(results.table("cfr", tissue="all")) == 6


def test_discoveries_open_only_partitions_with_discoveries(start_run, tmp_path):
    with start_run("t") as store:
        store.commit("pairs", {("a", "t"): make_tables(0)})
        store.commit("pairs", {("b", "t"): make_tables(1)})
    (tmp_path / "cfr/bait_set=a/tissue=t/part.parquet").unlink()
    assert distfish.open_results(tmp_path).discoveries["bait_set"].tolist() == ["b"]


def test_a_run_is_stored_on_a_file_system_that_refuses_chmod(truth, tmp_path, monkeypatch):
    def refuse_chmod(*_args, **_options):
        raise PermissionError("Operation not permitted")

    monkeypatch.setattr("os.chmod", refuse_chmod)
    assert distfish.rank(truth.tissues, bait=truth.bait, out=tmp_path).run["complete"]
