"""A session reads and prepares its tissues once, and runs every analysis on them."""

import gc
import logging
import os
import subprocess
import sys
import tempfile

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import distfish
from distfish.engine.holder import LoadedDataset
from distfish.io import formats
from distfish.preparation import expression
from tests.support import assert_tables_equal

ANALYSIS_OPTIONS = {
    "fish": {"rounds": 5},
    "probe": {},
    "rank": {"method": ["consensus", "mean"]},
    "recommend": {"random_queries": 2, "per_sample": True},
}


@pytest.fixture(scope="module")
def session(truth):
    with distfish.Session(truth.tissues) as session:
        yield session


@pytest.fixture(scope="module")
def small_truth():
    return distfish.simulate(tissues=2, silent=0, genes=600, samples=40, planted=15, modules=2)


def test_each_method_returns_the_same_tables_as_its_function(truth, engine):
    analysis_options = ANALYSIS_OPTIONS | {"evaluate": {"gene_sets": truth.planted}}
    with distfish.Session(truth.tissues, engine=engine) as session:
        for name, options in analysis_options.items():
            expected = getattr(distfish, name)(truth.tissues, bait=truth.bait, **options)
            assert_tables_equal(
                getattr(session, name)(truth.bait, **options), expected, expected.tables
            )


def test_tissues_are_read_and_prepared_once_and_no_result_is_written(
    tissue_files, tmp_path, monkeypatch
):
    calls = []

    def record_calls(module, function, label):
        def wrapper(*arguments):
            calls.append(label)
            return function(*arguments)

        monkeypatch.setattr(module, function.__name__, wrapper)

    record_calls(formats, formats.read_text_grid, "read")
    record_calls(expression, expression.prepare, "prepare")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with distfish.Session(tissue_files[0], engine="threads") as session:
        session.prepared("tissue_1")
        expected_paths = set(tmp_path.rglob("*"))
        for name, options in 2 * list(ANALYSIS_OPTIONS.items()):
            results = getattr(session, name)(tissue_files[1], **options)
        session.activity(tissue_files[1])
        assert set(tmp_path.rglob("*")) == expected_paths
    assert sorted(calls) == ["prepare"] * 3 + ["read"] * 3
    assert not os.listdir(tmp_path)
    assert len(results.ranking)


@pytest.mark.parametrize("name", list(ANALYSIS_OPTIONS))
def test_in_memory_results_equal_stored_results(session, truth, tmp_path, name):
    baits = {"known": truth.bait, "absent": list("ABC")}
    method = getattr(session, name)
    in_memory = method(baits, out=None, **ANALYSIS_OPTIONS[name])
    stored = method(baits, out=tmp_path, **ANALYSIS_OPTIONS[name])
    if name != "probe":
        for results in (in_memory, stored):
            distfish.enrich(results, gene_sets={"module": truth.planted})
    assert in_memory.tables == stored.tables
    assert repr(in_memory) == repr(stored)
    for table in stored.tables:
        selections = [{}, {"bait_set": "absent"}]
        if table != "bait_sets":
            selections.append({"tissue": "tissue_2"})
        for selection in selections:
            actual = in_memory.table(table, **selection)
            pd.testing.assert_frame_equal(actual, stored.table(table, **selection))


@pytest.mark.parametrize("name", [*ANALYSIS_OPTIONS, "compare", "evaluate", "annotate"])
def test_a_method_logs_the_same_missing_gene_warnings_as_its_function(small_truth, caplog, name):
    truth = small_truth
    genes = [*truth.bait[:4], "NOPE1", "NOPE2", "NOPE3", "NOPE4"]
    options = {"bait": genes, **ANALYSIS_OPTIONS.get(name, {})}
    if name == "evaluate":
        options |= {"gene_sets": truth.planted, "method": "consensus"}
    if name == "annotate":
        options = {"genes": genes, "gene_sets": {"module": truth.planted}}
    caplog.set_level(logging.WARNING, "distfish")  # A slow call also logs its progress.
    expected = getattr(distfish, name)(truth.tissues, **options)
    # Either warning names one of the tissues that lack the genes.
    expected_messages = [message.partition(" lacks ")[2] for message in caplog.messages]
    caplog.clear()
    with distfish.Session(truth.tissues) as session:
        actual = getattr(session, name)(**options)
    assert "NOPE1" in caplog.text
    assert [message.partition(" lacks ")[2] for message in caplog.messages] == expected_messages
    assert repr(actual) == repr(expected)
    assert "of its 4 genes" not in " ".join(repr(actual).split())


def test_new_seeds_leak_no_datasets_or_file_descriptors(small_truth):
    def count_resources(seeds):
        """Rank with each of `seeds`, then count the live datasets and open file descriptors."""
        for seed in seeds:
            session.rank(small_truth.bait, seed=seed)
            session.rank(small_truth.bait, seed=seed, support=False)
        gc.collect()
        dataset_count = sum(type(item) is LoadedDataset for item in gc.get_objects())
        return dataset_count, psutil.Process().num_fds()

    with distfish.Session(small_truth.tissues, engine="threads") as session:
        expected = count_resources([1, 2])
        assert count_resources([3, 4]) == expected


def test_a_large_run_without_out_is_written_to_disk(truth, monkeypatch):
    monkeypatch.setattr("distfish.pipeline.run.MAX_ROWS_IN_MEMORY", 1000)
    assert os.path.isdir(
        distfish.rank(truth.tissues, bait=truth.bait).directory.get_path("ranking")
    )


def test_the_orientation_of_the_matrix_is_inferred_from_the_first_bait(truth):
    with distfish.Session(truth.tissues["tissue_1"].T) as session:
        assert session.rank(truth.bait).tissues["samples"].item() == 120


def test_prepared_values_are_read_only_and_activity_is_their_standardised_mean_rank(session, truth):
    residuals = session.prepared("tissue_2").to_pandas()
    assert residuals.shape == (3000, 90)
    assert not session.prepared("tissue_2").values.flags.writeable
    activity = session.activity(truth.bait).query("tissue == 'tissue_2'").set_index("sample")
    ranks = residuals.loc[truth.bait].rank(axis=1).mean()
    np.testing.assert_allclose(
        activity["adjusted_activity"], (ranks - ranks.mean()) / ranks.std(ddof=0), atol=1e-5
    )
    with pytest.raises(distfish.InputError, match="no tissue 'lung'"):
        session.prepared("lung")


def test_the_activity_plot_shows_the_prepared_values_of_a_gene(session, truth):
    gene = truth.planted[0]
    ax = distfish.plot.activity(session, gene, truth.bait, ax=Figure().subplots())
    points = {line.get_label().split()[0]: line.get_xydata() for line in ax.lines[::2]}
    assert list(points)[-1] == "silent_3"
    np.testing.assert_array_equal(points["tissue_2"][:, 1], session.prepared("tissue_2").loc[gene])
    assert spearmanr(points["tissue_2"]).statistic > 0.5
    with pytest.raises(distfish.InputError, match="'TYPO' is absent"):
        distfish.plot.activity(session, "TYPO", truth.bait)


def test_results_joined_to_an_anndata_round_trip_through_h5ad(truth, tmp_path):
    adata = anndata.AnnData(truth.tissues["tissue_1"].T)
    try:
        adata.write_h5ad(tmp_path / "bare.h5ad")
    except Exception as error:
        pytest.skip(f"the installed anndata cannot write with the installed pandas: {error}")
    with distfish.Session(adata) as session:
        genes = session.fish(truth.bait, rounds=20).cfr.set_index("gene")
        adata.var = adata.var.join(genes.drop(columns=adata.var.columns, errors="ignore"))
        adata.obs["activity"] = session.activity(truth.bait).set_index("sample")["activity"]
    adata.write_h5ad(tmp_path / "saved.h5ad")
    saved = anndata.read_h5ad(tmp_path / "saved.h5ad")
    assert set(saved.var.query("discovery").index) == set(truth.planted)
    assert saved.obs["activity"].notna().all()


@pytest.mark.slow
def test_mypy_rejects_only_the_invalid_calls_of_a_script(tmp_path):
    valid_code = """\
import distfish
distfish.fish("a.tsv", bait=["A"], rounds=5, covariates="age").discoveries
distfish.rank({"x": "a.tsv"}, bait={"b": ["A"]}, method=["mean", "max"], out="run")
distfish.enrich(distfish.open_results("run"), gene_sets="a.gmt", top=5)
distfish.prepare(["a.tsv"], out="atlas", factors="auto")
distfish.Session("atlas", workers=2).rank("cholesterol", method="mean").table("ranking")
"""
    invalid_code = """\
distfish.fish("a.tsv", bait=["A"], ruonds=5)
distfish.fish("a.tsv", bait=["A"], rounds="many")
distfish.fish("a.tsv")
distfish.rank("a.tsv", bait="b", method="best")
distfish.Session("atlas", wrkers=2)
distfish.Session("atlas").fish("b", factors=2)
distfish.fsh("a.tsv")
"""
    (tmp_path / "script.py").write_text(valid_code + invalid_code)
    command = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--follow-imports=silent"]
    environment = os.environ | {"MYPYPATH": os.path.dirname(distfish.__path__[0])}
    output = subprocess.run(
        [*command, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    ).stdout
    error_lines = {int(line.split(":")[1]) for line in output.splitlines() if ": error:" in line}
    assert error_lines == set(range(7, 14)), output
