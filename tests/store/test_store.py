"""Result directories: other Parquet readers, resuming, and protection against data loss."""

import errno
import json
import os
import shutil
import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import distfish
from distfish import InputError, StoreError
from distfish.store import lease
from distfish.store.directory import StorageDirectory
from distfish.store.writer import open_writer
from tests.support import assert_tables_equal


@pytest.fixture
def fish(truth, tmp_path):
    def run(matrix=None, bait=truth.bait, out=tmp_path, **options):
        matrix = truth.tissues if matrix is None else matrix
        return distfish.fish(matrix, bait=bait, out=out, **{"rounds": 20} | options)

    return run


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*.parquet")}


@pytest.mark.parametrize(
    "names",
    [
        *(["01", "2"], ["../up", "a/b=c"], ["é <b>&", "50% [x]*"], ["any", "_hidden"]),
        *(["1.1", "1.10"], ["2020-01-01", "2020-01-02"], ["12:00:00", "13:00:00"]),
        *(["true", "False"], ["NULL", "NaN"], ["epoch", "infinity"], ["none", "1e3"]),
    ],
)
def test_names_are_strings_in_every_reader(fish, truth, tmp_path, names):
    out = tmp_path / "out"
    results = fish(
        dict(zip(names, truth.tissues.values(), strict=False)), {names[0]: truth.bait}, out
    )
    pattern = f"{out}/cfr/**/*.parquet"
    for table in (
        results.cfr,
        pd.read_parquet(out / "cfr"),
        pl.read_parquet(out / "cfr").to_pandas(),
        duckdb.sql("select * from read_parquet(?)", params=[pattern]).df(),
    ):
        assert len(table) == 2 * 2980
        assert set(table["tissue"]) == set(names)
        assert set(table["bait_set"]) == {names[0]}
    for table in (pd.read_parquet(out / "tissues"), pl.read_parquet(out / "tissues")):
        assert sorted(table["tissue"]) == sorted(names)
    assert os.listdir(tmp_path) == ["out"]


def test_results_convert_to_xarray_and_compare_across_tissues(fish, truth):
    results = fish()
    dataset, row = results.to_xarray(), results.cfr.iloc[3333]
    assert dataset["cfr"].dims == ("bait_set", "tissue", "gene")
    assert dataset["cfr"].sel(tissue=row["tissue"], gene=row["gene"]).item() == row["cfr"]
    assert dataset["fishable"].values.tolist() == [[False, True, True]]
    assert dataset["discovery"].sum() == len(results.discoveries)
    assert np.isnan(dataset["cfr"].sel(tissue="silent_3")).all()
    across = results.across_tissues().set_index("gene")
    assert set(across.query("pattern == 'shared'").index) == set(truth.planted)
    assert across.loc[truth.planted, "cfr:tissue_2"].min() == 1


def test_a_run_with_no_fishable_tissue_still_opens(fish, truth, tmp_path):
    results = fish(truth.tissues["silent_3"])
    assert results.cfr.empty
    assert results.across_tissues().empty
    assert pd.read_parquet(tmp_path / "cfr").empty
    assert results.to_xarray()["fishable"].values.tolist() == [[False]]
    assert "does not form a cluster" in repr(results)


def test_tissues_and_baits_can_be_added(fish, truth, tmp_path, tmp_path_factory):
    baits = {"known": truth.bait, "other": truth.planted}
    path = tmp_path_factory.mktemp("inputs") / "silent_3.parquet"
    truth.tissues["silent_3"].to_parquet(path)
    fish(path, {"known": truth.bait})
    assert not fish({"tissue_1": truth.tissues["tissue_1"]}, baits).run["complete"]
    before = get_modification_times(tmp_path / "tissues")
    results = fish(bait=baits, workers=1)
    assert results.run["complete"]
    assert before.items() < get_modification_times(tmp_path / "tissues").items()
    assert_tables_equal(results, fish(bait=baits, out=None), ("cfr", "tissues"))


def test_a_changed_run_is_refused_with_the_differences(fish, truth, tmp_path):
    fish()
    before = get_modification_times(tmp_path)
    edited = truth.tissues | {"tissue_2": truth.tissues["tissue_2"] + 1}
    for change, message in [
        ({"rounds": 21, "seed": 4}, "seed was 0 and is now 4; rounds was 20 and is now 21"),
        ({"bait": truth.bait[1:]}, "bait set 'bait' has changed"),
        ({"matrix": edited}, "tissue 'tissue_2' has changed"),
    ]:
        with pytest.raises(StoreError, match=message):
            fish(**change)
    with pytest.raises(StoreError, match="holds the results of `fish`"):
        distfish.probe(truth.tissues, bait=truth.bait, out=tmp_path)
    assert get_modification_times(tmp_path) == before


@pytest.mark.parametrize("name", ["thesis.docx", "_run.json"])
def test_a_directory_with_other_content_is_not_modified(fish, tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(StoreError, match="something other than distfish results"):
        fish()
    with pytest.raises(StoreError, match="is a file"):
        fish(out=tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "[1]")]


def test_a_second_writer_is_refused(fish, tmp_path):
    with (
        open_writer(StorageDirectory(tmp_path)),
        pytest.raises(StoreError, match="Another run is writing"),
    ):
        fish()
    assert fish().run["complete"]


def test_another_hosts_lease_holds_until_it_expires(fish, tmp_path):
    other = {"token": "x", "host": "elsewhere", "pid": 1, "started": 0, "renewed": time.time()}
    (tmp_path / lease.LEASE).write_text(json.dumps(other))
    with pytest.raises(StoreError, match="on elsewhere"):
        fish()
    (tmp_path / lease.LEASE).write_text(json.dumps(other | {"renewed": time.time() - 100}))
    assert fish().run["complete"]


@pytest.mark.parametrize("write_count", [1, 4, 8, 13])
def test_a_full_disk_leaves_a_run_that_resumes(fish, tmp_path, monkeypatch, write_count):
    writes = iter(range(write_count))

    def fail_fsync(file):
        if next(writes, None) is None:
            os.ftruncate(file, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_fsync)
        with pytest.raises(StoreError, match="is full"):
            fish()
    for path in tmp_path.rglob("*.parquet"):
        pd.read_parquet(path)
    assert_tables_equal(fish(), fish(out=None), ("cfr", "tissues"))


def test_a_failed_tissue_is_recorded_and_retried(fish, tissue_files, tmp_path):
    inputs = shutil.copytree(tissue_files[0], tmp_path / "inputs")
    (inputs / "tissue_2.tsv").write_text("gene\ta\nG1\toops\n")
    results = fish(inputs, out=tmp_path / "out")
    assert results.tissues["status"].tolist() == ["unfishable", "fished", "failed"]
    assert not results.run["complete"]
    shutil.copy(tissue_files[0] / "tissue_2.tsv", inputs)
    assert_tables_equal(
        fish(inputs, out=tmp_path / "out"), fish(tissue_files[0], out=None), ("cfr", "tissues")
    )


def test_a_mistaken_option_leaves_the_directory_usable(fish):
    with pytest.raises(InputError, match="Lower `factors`"):
        fish(factors=150)
    assert fish().run["complete"]


def test_small_tissues_and_scarce_baits_are_skipped(fish, truth):
    tissues = {"big": truth.tissues["tissue_1"], "small": truth.tissues["tissue_2"].iloc[:, :9]}
    results = fish(tissues, {"good": truth.bait, "scarce": [truth.bait[0], "X1", "X2"]})
    assert results.tissues["status"].tolist() == ["fished", "skipped", "skipped", "skipped"]
    assert "X1: absent" in results.tissues["reason"][2]
    assert results.run["complete"]


def test_a_bait_that_is_filtered_out_is_an_error_with_the_reason(fish, truth):
    tissue = truth.tissues["tissue_1"].copy()
    tissue.loc[truth.bait[1:]] = np.float32(3)
    with pytest.raises(InputError, match=f"{truth.bait[1]}: constant"):
        fish(tissue)
