"""`distfish.recommend` and its command."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main
from tests.analyses.recommender.test_plans import run_plan, simulate_module

COMMON_OPTIONS = {"progress": False, "random_queries": 20}
QUERIES = {"module": [f"g{n:04}" for n in range(10)], "noise": [f"g{n:04}" for n in range(90, 96)]}


@pytest.fixture(scope="module")
def tissues():
    return {"a": simulate_module(0, gene_count=400), "b": simulate_module(1, gene_count=400)}


@pytest.mark.slow
def test_many_queries_and_tissues_on_each_engine(tissues, engine):
    results = distfish.recommend(tissues, bait=QUERIES, engine=engine, **COMMON_OPTIONS)
    significant_counts = results.queries.groupby("bait_set")["stands_out"].sum()
    assert significant_counts.to_dict() == {"module": 2, "noise": 0}
    single_pair = distfish.recommend(
        {"b": tissues["b"]}, bait={"noise": QUERIES["noise"]}, **COMMON_OPTIONS
    )
    for name in single_pair.tables:
        pd.testing.assert_frame_equal(
            results.table(name, bait_set="noise", tissue="b"), single_pair.table(name)
        )


@pytest.mark.parametrize("options", [{}, {"prepare": True}, {"units": "log"}])
def test_values_are_prepared_only_on_request(tissues, options):
    results = distfish.recommend(tissues["a"], bait=QUERIES["module"], **COMMON_OPTIONS, **options)
    expected = run_plan(tissues["a"], QUERIES["module"], random_queries=0)["ranking"]
    assert np.array_equal(results.ranking["score"], expected["score"]) == (not options)
    assert results.run["parameters"]["prepare"] == bool(options)


def test_tissue_without_usable_experiments_does_not_fail_the_others(tissues):
    incomplete = tissues["b"].copy()
    incomplete.iloc[:3, :100] = incomplete.iloc[3:6, 100:] = np.nan
    query = QUERIES["module"][:6]
    results = distfish.recommend({"a": tissues["a"], "b": incomplete}, bait=query, **COMMON_OPTIONS)
    assert results.queries["tissue"].tolist() == ["a"]
    assert "fewer than 5 are usable" in results.failed["reason"].item()


@pytest.mark.parametrize(
    ("bait", "message"), [("g0001,g0002", "a bait needs 3"), ("x,y,z", "Fewer than 3 bait genes")]
)
def test_rejects_a_small_or_absent_query(tissues, bait, message):
    with pytest.raises(distfish.InputError, match=message):
        distfish.recommend(tissues, bait=bait)


def test_command_matches_bioconductor_and_lists_missing_genes(data_directory, tmp_path):
    expected = pd.read_csv(data_directory / "reference/recommender_queries.tsv", sep="\t")
    expected = expected.query("query == 'proteasome'")
    arguments = [
        "recommend",
        str(data_directory / "yeast/gasch2000.tsv.gz"),
        "--out",
        str(tmp_path),
    ]
    arguments += ["--bait", ",".join([*expected["gene"], "NOSUCH"]), "--variant", "bioconductor"]
    result = CliRunner().invoke(main, [*arguments, "--random-queries", "19"])
    assert result.exit_code == 0, result.output
    assert "stands_out" in result.stdout
    assert "NOSUCH (absent)" in result.stdout
    holdouts = pd.read_parquet(tmp_path / "leave_one_out").query("replicate == 0")
    assert holdouts["rank"].tolist() == expected["leave_one_out_rank"].tolist()
    assert distfish.open_results(tmp_path).to_xarray()["score"].count() == 6152


@pytest.mark.parametrize("variant", ["paper", "bioconductor"])
def test_only_chosen_experiments_are_stored_and_exported(tissues, tmp_path, variant):
    options = {"bait": QUERIES["module"], "variant": variant, "random_queries": 2}
    in_memory = distfish.recommend(tissues["a"], **options)
    chosen = in_memory.experiments.query("used")
    if variant == "paper":  # The other variant chooses every experiment of this matrix.
        assert len(chosen) < len(in_memory.experiments)
    stored = distfish.recommend(tissues["a"], out=tmp_path / "run", **options)
    table_sets = [{name: stored.table(name) for name in stored.tables}]
    for results in (stored, in_memory):
        distfish.export(results, tmp_path / "run.xlsx")
        table_sets.append(pd.read_excel(tmp_path / "run.xlsx", None, engine="calamine"))
    for tables in table_sets:
        assert [name for name, rows in tables.items() if "experiment" in rows] == ["experiments"]
        experiments = tables["experiments"].drop(columns=["bait_set", "tissue"])
        assert list(experiments) == ["experiment", "z_score", "used"]
        assert experiments["experiment"].tolist() == chosen["experiment"].tolist()
        np.testing.assert_allclose(experiments["z_score"], chosen["z_score"])
        assert tables["thresholds"]["threshold"].count() < tissues["a"].shape[1]


def test_per_sample_tables_are_written_on_request(tissues, tmp_path):
    results = distfish.recommend(
        tissues["a"],
        bait=QUERIES["module"],
        random_queries=0,
        per_sample=True,
        out=tmp_path / "run",
    )
    distfish.export(results, tmp_path / "run.xlsx")
    sheets = pd.read_excel(tmp_path / "run.xlsx", None, engine="calamine")
    assert sheets["experiments"]["profile"].count() == tissues["a"].shape[1]
    assert len(sheets["contributions"]) == len(results.contributions) > 0
