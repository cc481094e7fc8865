"""A run stays consistent through additions, corruption, kills and the user's files."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import distfish
from distfish import InputError, StoreError
from distfish.store.directory import StorageDirectory
from distfish.store.reader import ResultReader
from tests.support import assert_tables_equal


@pytest.fixture(scope="module")
def truth():
    return distfish.simulate(
        tissues=3, silent=1, genes=600, samples=60, bait=10, planted=30, modules=2, confounders=0
    )


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def rank(truth, run):
    def run_ranking(tissues=None, out=run, bait=truth.bait):
        tissues = tissues or truth.tissues
        return distfish.rank(tissues, bait=bait, out=out, factors=0, method=["consensus", "mean"])

    return run_ranking


@pytest.fixture(scope="module")
def fished(truth, tmp_path_factory):
    out = tmp_path_factory.mktemp("fished")
    return distfish.fish(truth.tissues, bait=truth.bait, rounds=10, factors=0, out=out)


def assert_intact(results, expected):
    """Assert equal tables, both through distfish and for a reader that loads every file."""
    assert results.tables == expected.tables
    assert_tables_equal(results, expected, expected.tables)
    for name in expected.tables:
        assert len(pd.read_parquet(results.directory.get_path(name))) == len(
            expected.table(name)
        ), name


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*.parquet")}


def call_after_changes(monkeypatch, owner, names, callback):
    """Call ``callback`` after each call of the functions ``names``, blocking other calls."""
    lock, busy = threading.RLock(), []

    def wrap_change(change):
        def wrapper(*arguments, **options):
            with lock:
                result = change(*arguments, **options)
                if not busy:
                    busy.append(True)
                    callback()
                    busy.clear()
                return result

        return wrapper

    for name in names:
        monkeypatch.setattr(owner, name, wrap_change(getattr(owner, name)))


def test_derived_tables_are_removed_when_their_source_changes(rank, truth, run):
    rank({"tissue_1": truth.tissues["tissue_1"]})
    distfish.report(run)
    distfish.enrich(run, gene_sets={"module": truth.planted})
    assert not (run / "report.html").exists()
    distfish.report(run)
    assert_intact(rank(), rank(out=None))
    assert not [*run.glob("enrichment*"), *run.glob("report.html")]
    assert json.loads((run / "_run.json").read_text())["derived"] == {}


def test_a_rerun_that_changes_nothing_keeps_everything(rank, truth, run):
    tissues = truth.tissues | {"small": truth.tissues["tissue_1"].iloc[:, :5]}
    distfish.report(distfish.enrich(rank(tissues), gene_sets={"module": truth.planted}))
    before = get_modification_times(run)
    assert set(rank(tissues).run["derived"]) == {"enrich", "report"}
    assert get_modification_times(run) == before
    assert (run / "report.html").exists()


def test_the_run_records_how_it_was_enriched(rank, truth, run, tmp_path):
    def enrich_genes(genes):
        (tmp_path / "sets.gmt").write_text("\t".join(["module", "", *genes]))
        results = distfish.enrich(run, gene_sets=tmp_path / "sets.gmt", top=25, min_size=3)
        assert results.run == json.loads((run / "_run.json").read_text())
        return results.run["derived"]["enrich"]

    rank()
    first = enrich_genes(truth.planted)
    assert first["gene_sets"] == [str(tmp_path / "sets.gmt")]
    assert (first["sets"], first["chosen"], first["options"]["min_size"]) == (1, "top 25", 3)
    assert enrich_genes(truth.planted[::-1]) == first != enrich_genes(truth.planted[1:])


@pytest.mark.parametrize("storage", ["disk", "object store"])
def test_a_kill_during_enrich_leaves_the_old_or_the_new(rank, truth, run, monkeypatch, storage):
    def read_state():
        results = distfish.open_results(out)
        present = [name for name in results.tables if name.startswith("enrichment")]
        provenance = results.run.get("derived", {}).get("enrich")
        return provenance, [results.table(name).to_csv() for name in present]

    out = run if storage == "disk" else f"memory://{uuid.uuid4().hex}"
    distfish.enrich(rank(out=out), gene_sets={"old": truth.planted})
    old, states = read_state(), []
    changes = (
        (os, ["replace", "remove"])
        if storage == "disk"
        else (MemoryFileSystem, ["pipe_file", "cp_file", "rm_file"])
    )
    with monkeypatch.context() as patch:
        call_after_changes(patch, *changes, lambda: states.append(read_state()))
        distfish.enrich(out, gene_sets={"new": truth.planted[:15], "newer": truth.planted[15:]})
    new = read_state()
    assert all(state in (old, new) for state in states)
    assert old in states
    assert new in states
    assert old != new


def test_a_kill_at_any_step_of_a_retry_is_recovered(rank, truth, run, tmp_path, monkeypatch):
    def copy_run():
        files = set(run.rglob("[!_]*.*"))
        if files not in states:
            states.append(files)
            temporary_files = shutil.ignore_patterns("_writer.json", "_scratch*")
            shutil.copytree(run, tmp_path / f"killed{len(states)}", ignore=temporary_files)

    tissues = {name: truth.tissues[name] for name in ("tissue_1", "tissue_2")}
    rank(tissues | {"tissue_2": tissues["tissue_2"].iloc[:, :5]})
    expected, states = rank(tissues, None), []
    with monkeypatch.context() as patch:
        call_after_changes(patch, os, ["replace", "remove"], copy_run)
        rank(tissues)
    assert len(states) > 10
    for killed in tmp_path.glob("killed*"):
        assert distfish.open_results(killed).tissues["tissue"].is_unique
        assert_intact(rank(tissues, killed), expected)


@pytest.mark.parametrize("corrupt", [Path.unlink, lambda path: os.truncate(path, 40)])
@pytest.mark.parametrize(
    ("table", "pattern"),
    [
        ("ranking", "ranking/*/tissue=tissue_1/*"),
        ("ranking", "ranking/*/tissue=all/*"),
        ("tissues", "tissues/**/*.parquet"),
        ("weights", "weights/**/*.parquet"),
        ("tissues", "_ledger/000001.*"),
    ],
)
def test_a_deleted_or_truncated_file_is_an_error_and_is_recomputed(
    rank, run, corrupt, table, pattern
):
    rank()
    corrupt(min(run.glob(pattern)))
    with pytest.raises(StoreError, match="Run the command that made it again"):
        distfish.open_results(run).table(table)
    assert_intact(rank(), rank(out=None))


def test_only_the_damaged_pair_and_its_bait_sets_pooling_are_redone(rank, truth, run):
    baits = {"a": truth.bait, "b": truth.planted}
    rank(bait=baits)
    before = get_modification_times(run / "ranking")
    (run / "support/bait_set=b/tissue=tissue_2/part.parquet").unlink()
    assert_intact(rank(bait=baits), rank(out=None, bait=baits))
    redone = {
        path.parts[-3:-1]
        for path, _ in before.items() - get_modification_times(run / "ranking").items()
    }
    assert redone == {("bait_set=b", "tissue=tissue_2"), ("bait_set=b", "tissue=all")}


def test_the_users_files_are_not_tables_and_are_never_deleted(rank, truth, run, tmp_path):
    distfish.enrich(rank({"tissue_1": truth.tissues["tissue_1"]}), gene_sets=truth.planted)
    tables = distfish.open_results(run).tables
    shutil.copytree(run / "ranking", run / "backup")
    (run / "plots").mkdir()
    user_files = [
        run / name for name in ("README", "plots/a.png", "enrichment/notes", "weights/notes")
    ]
    for path in user_files:
        path.write_text("mine")
    user_files += get_modification_times(run / "backup")
    assert distfish.open_results(run).tables == tables
    distfish.export(run, tmp_path / "all.xlsx")
    distfish.enrich(run, gene_sets=truth.planted)
    assert "enrichment" not in rank().tables
    assert all(path.exists() for path in user_files)


@pytest.mark.parametrize("table", ["cfr", "tissues"])
def test_a_mistyped_name_is_an_error_that_lists_the_valid_ones(fished, table):
    with pytest.raises(InputError, match=r"no tissue 'Typo'; it has .*'tissue_2'"):
        fished.table(table, tissue="Typo")
    with pytest.raises(InputError, match="no bait set 'Typo'; it has 'bait'"):
        fished.table(table, bait_set="Typo")
    with pytest.raises(InputError, match="no bait set 'Typo'"):
        fished.across_tissues("Typo")
    assert fished.table("cfr", tissue="silent_3").empty


def test_the_placeholder_is_written_once(rank, truth, monkeypatch):
    names, write = [], StorageDirectory.write
    monkeypatch.setattr(
        StorageDirectory, "write", lambda f, n, c: (names.append(n), write(f, n, c))
    )
    for count in (2, 3):
        rank(dict(zip("123"[:count], truth.tissues.values(), strict=False)))
    placeholders = [name for name in names if "tissue=none" in name]
    assert len(placeholders) == len(set(placeholders)) > 0


def test_the_report_of_temporary_results_outlasts_them(rank):
    path = Path(distfish.report(rank(out=None)))
    gc.collect()
    assert "tissue_1" in path.read_text()
    path.unlink()


def test_the_report_adds_only_itself(rank, run):
    rank()
    before = set(os.listdir(run))
    distfish.report(run)
    assert set(os.listdir(run)) - before == {"report.html"}


def test_enrich_reads_the_top_rank_once(rank, truth, monkeypatch):
    results, tops, table = rank(), [], ResultReader.read
    monkeypatch.setattr(
        ResultReader, "read", lambda *a, **k: (tops.append(k.get("top")), table(*a, **k))[1]
    )
    distfish.enrich(results, gene_sets=truth.planted)
    assert tops.count(1) == 1


@pytest.mark.parametrize("name", ["genes.xlsx", "genes.tsv", "genes.tsv.gz"])
def test_an_export_on_a_full_disk_keeps_the_earlier_file(fished, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    script = (
        "import resource; from distfish.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); main()"
    )
    process = subprocess.run(
        [
            sys.executable,
            "-B",
            "-c",
            script,
            "export",
            fished.directory.uri,
            "--out",
            tmp_path / name,
        ],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, b"earlier")]
    assert process.returncode == 1
    assert "File too large" in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize("has_all_genes", [True, False])
def test_genes_joined_to_anndata_can_be_saved(fished, truth, tmp_path, has_all_genes):
    cfr = fished.table("cfr", tissue="tissue_1")
    genes = truth.tissues["tissue_1"].index if has_all_genes else cfr["gene"]
    data = anndata.AnnData(np.zeros((2, len(genes))), var=pd.DataFrame(index=list(genes)))
    data.var = data.var.join(cfr.set_index("gene"))
    data.write_h5ad(tmp_path / "joined.h5ad")
    saved = anndata.read_h5ad(tmp_path / "joined.h5ad").var
    assert saved["discovery"].isna().sum() == has_all_genes * len(truth.bait)
    assert set(saved[saved["discovery"]].index) == set(cfr.query("discovery")["gene"]) != set()
    assert len(cfr[cfr["symbol"] != "X"]) == cfr.groupby("discovery").size().sum() == len(cfr)
    assert cfr["symbol"].fillna(cfr["gene"]).tolist() == cfr["gene"].tolist()
