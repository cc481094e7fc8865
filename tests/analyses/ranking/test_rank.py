import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import distfish
from distfish.cli import main

OVERALL_METHODS = ["consensus", "fusion"]
METHODS = [*OVERALL_METHODS, "mean", "median", "max", "wgcna", "topomap", "signature"]
METHODS += ["fishing", "recommender", "fuzzy"]


@pytest.fixture(scope="module")
def truth():
    return distfish.simulate(
        tissues=3, silent=1, genes=600, samples=60, bait=10, planted=30, modules=2, confounders=0
    )


def run_rank(truth, tissues=None, **options):
    return distfish.rank(tissues or truth.tissues, bait=truth.bait, **{"factors": 0} | options)


def test_every_method_recovers_the_planted_module(truth):
    tissues = {"one": truth.tissues["tissue_1"]}
    rankings = run_rank(truth, tissues, method=METHODS, rounds=10).ranking.groupby(
        ["method", "tissue"]
    )
    assert set(rankings.groups) == {(m, "all" if m in OVERALL_METHODS else "one") for m in METHODS}
    for name, rows in rankings:
        assert rows["rank"].tolist() == list(range(1, 591)), name
        assert rows["score"].is_monotonic_decreasing, name
        assert rows["gene"].head(30).isin(truth.planted).sum() >= 24, name


def test_a_ranking_without_a_gene_column_is_refused(truth, tmp_path):
    (tmp_path / "ranking.csv").write_text("rank,score\n1,0.5\n2,0.1\n")
    with pytest.raises(distfish.InputError, match="needs a column of genes"):
        run_rank(truth, method="fusion", ranking=tmp_path / "ranking.csv")


def test_consensus_is_the_weighted_mean_of_the_stored_support(truth, engine):
    tissues = truth.tissues | {"tissue_2": truth.tissues["tissue_2"].drop(truth.planted[:5])}
    results = run_rank(truth, tissues, engine=engine)
    weights = results.weights.set_index("tissue")["weight"]
    assert weights.sum() == pytest.approx(1)
    assert 3 * weights["silent_3"] < weights["tissue_1"]
    support = results.support.pivot(index="gene", columns="tissue", values="support")
    scores = results.ranking.set_index("gene")["score"].sort_index()
    np.testing.assert_allclose(scores, support.fillna(0) @ weights, atol=1e-6)


def test_a_continued_and_shuffled_run_equals_a_fresh_one(truth, tmp_path):
    options = {"method": ["consensus", "fusion", "mean"]}
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in truth.tissues.items()}
    run_rank(truth, {"tissue_2": shuffled["tissue_2"]}, out=tmp_path, **options)
    continued = run_rank(truth, shuffled, out=tmp_path, **options)
    fresh = run_rank(truth, **options)
    for name in ("ranking", "weights", "fusion"):
        pd.testing.assert_frame_equal(continued.table(name), fresh.table(name))


def test_fishing_order_equals_that_of_a_forced_fish(truth):
    silent = {"silent": truth.tissues["silent_3"]}
    expected = distfish.fish(silent, bait=truth.bait, rounds=20, force=True, factors=0).cfr
    actual = run_rank(truth, silent, method="fishing", rounds=20).ranking
    assert actual["gene"].tolist() == expected["gene"].tolist()


def test_a_tissue_without_the_bait_is_excluded_from_the_consensus(truth):
    tissues = truth.tissues | {"tissue_2": truth.tissues["tissue_2"].drop(truth.bait)}
    results = run_rank(truth, tissues)
    assert results.tissues.set_index("tissue")["status"]["tissue_2"] == "skipped"
    assert set(results.weights["tissue"]) == {"tissue_1", "silent_3"}


def test_fusion_is_calibrated_even_if_a_tissue_is_ranked_twice():
    null = distfish.simulate(tissues=4, silent=4, genes=4000, samples=30, modules=0, confounders=0)
    table = run_rank(null, method="fusion", fuse=["mean", "median"]).fusion
    assert stats.kstest(table["p_value"], "uniform").statistic < 0.03
    assert table["q_value"].min() > 0.05


@pytest.mark.parametrize(
    "text", ["{1}\n{0}\n", "gene,score\n{0},1\n{1},2\n", "rank\tid\n9\t{0}\n4\t{1}"]
)
def test_fusion_takes_a_user_ranking(truth, tmp_path, text):
    silent = {"silent": truth.tissues["silent_3"]}
    (tmp_path / "ranking.txt").write_text(text.format(*truth.planted))
    results = run_rank(truth, silent, method="fusion", ranking=tmp_path / "ranking.txt")
    support = results.support.set_index("gene")["support"]
    tissue_ratios = support.rank(ascending=False, method="max") / 590
    fused = results.fusion.set_index("gene")["log_q"]
    for gene, user_ratio in zip(truth.planted, [2 / 590, 1 / 590, 1], strict=False):
        low, high = sorted([user_ratio, tissue_ratios[gene]])
        assert fused[gene] == pytest.approx(np.log(2 * low * high - low**2))


def test_network_scores_the_genes_of_a_tissue_and_rejects_a_changed_network_on_resume(
    truth, tmp_path
):
    near, far = truth.planted[:2]
    ids = {"1": truth.bait[0], "2": near, "3": far}
    options = {"method": "network", "network": tmp_path / "edges", "out": tmp_path / "out"}
    options["network"].write_text("1\t2\t0.9\n1\t3\t0.1\n3\t4\t0.9\n")
    ranking = run_rank(truth, network_ids=ids, **options).table("ranking", tissue="tissue_1")
    assert dict(zip(ranking["gene"], ranking["score"], strict=True)) == pytest.approx(
        {near: 3, far: 0.3}
    )
    with pytest.raises(distfish.InputError, match="`network_ids`"):
        run_rank(truth, **options)
    options["network"].write_text("1\t2\t0.5\n")
    with pytest.raises(distfish.StoreError, match="network was"):
        run_rank(truth, network_ids=ids, **options)


def test_a_method_without_scores_reports_a_reason(truth):
    results = run_rank(truth, method=["wgcna", "mean"], min_module_size=5000)
    assert set(results.ranking["method"]) == {"mean"}
    assert results.tissues["reason"].str.contains("from wgcna").all()
    with pytest.raises(distfish.InputError, match="from wgcna"):
        run_rank(truth, method="wgcna", min_module_size=5000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "`method` must be 'consensus'"),
        ({"method": "network"}, "`network` go together"),
        ({"ranking": "ranking.txt"}, "add `method='fusion'`"),
        ({"method": "fusion", "ranking": pd.DataFrame({"gene": ["G001"], "p": [1]})}, "rank or"),
        (
            {"method": "fusion", "ranking": pd.DataFrame({"gene": ["G001"], "rank": ["a"]})},
            "finite",
        ),
        ({"method": "fusion", "ranking": pd.DataFrame({"gene": ["X"], "rank": [1]})}, "none of"),
    ],
)
def test_invalid_options_raise_input_error(truth, options, message):
    with pytest.raises(distfish.InputError, match=message):
        run_rank(truth, **options)


def test_tissues_with_different_id_kinds_are_rejected(truth):
    matrix = truth.tissues["tissue_1"]
    with pytest.raises(distfish.InputError, match="same kind of id"):
        run_rank(truth, {"one": matrix, "two": matrix.add_prefix("X", axis=0)})


def test_the_commands_print_their_results(truth, tmp_path):
    matrix, members = tmp_path / "liver.csv", tmp_path / "members.txt"
    truth.tissues["tissue_1"].to_csv(matrix)
    members.write_text("\n".join(truth.planted))
    arguments = f"{matrix} --bait {','.join(truth.bait)} --method max --method consensus --out"
    rank_result = CliRunner().invoke(main, f"rank {arguments} {tmp_path}/a")
    assert rank_result.exit_code == 0, rank_result.output
    assert any(gene in rank_result.stdout for gene in truth.planted)
    evaluate_result = CliRunner().invoke(
        main, f"evaluate {arguments} {tmp_path}/b --gene-sets {members}"
    )
    assert evaluate_result.exit_code == 0, evaluate_result.output
    assert {"control", "max", "consensus", "average_precision"} <= set(
        evaluate_result.stdout.split()
    )


def make_library(truth):
    """Return 52 bait sets of one or more genes, one of which no tissue has."""
    genes = truth.tissues["tissue_1"].index
    sets = {f"random_{n}": list(genes[n :: 3000 // (n + 1)][: n + 1]) for n in range(50)}
    return sets | {"real": truth.bait, "absent": ["X1", "X2", "X3"]}


def test_batched_library_results_equal_those_of_separate_bait_sets(truth):
    sets = make_library(truth)
    tissues = dict(truth.tissues)
    tissues["tissue_2"] = tissues["tissue_2"].drop([*sets["random_3"][:2], truth.planted[0]])
    library = distfish.rank(tissues, bait=sets)
    separate = distfish.rank(tissues, bait=sets, support=True)
    assert set(separate.tables) - set(library.tables) == {
        "support",
        "coherence",
        "left_out_support",
    }
    assert (library.tissues["status"] == "skipped").sum() >= 4
    for name in library.tables:
        actual, expected = (run.table(name) for run in (library, separate))
        if "gene" in actual:  # Rounding can swap two neighbours.
            actual, expected = (
                table.sort_values(["bait_set", "gene"]) for table in (actual, expected)
            )
            differences = actual.pop("rank").to_numpy() - expected.pop("rank").to_numpy()
            assert np.abs(differences).max() <= 2
        actual, expected = (table.reset_index(drop=True) for table in (actual, expected))
        pd.testing.assert_frame_equal(actual, expected, atol=1e-4, check_like=True)


@pytest.mark.slow
def test_an_incremental_library_run_equals_a_single_run(truth, engine, tmp_path):
    sets = make_library(truth)
    first, *others = truth.tissues
    options = {"out": tmp_path / "run", "engine": engine}
    truth.tissues[first].to_parquet(tmp_path / f"{first}.parquet")
    distfish.rank(tmp_path / f"{first}.parquet", bait=sets, **options)
    distfish.rank({name: truth.tissues[name] for name in others}, bait=sets, **options)
    batches = distfish.open_results(tmp_path / "run").run["batches"]
    assert distfish.rank(truth.tissues, bait=sets, **options).run["batches"] == batches
    incremental = distfish.rank(truth.tissues, bait={"more": truth.planted}, **options)
    single_run = distfish.rank(truth.tissues, bait=sets | {"more": truth.planted})
    assert incremental.run["complete"]
    for name in ("bait_sets", "weights", "tissues"):
        pd.testing.assert_frame_equal(incremental.table(name), single_run.table(name), atol=1e-4)
