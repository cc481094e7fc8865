import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import distfish


@pytest.fixture(scope="module")
def truth():
    return distfish.simulate(tissues=3, genes=1500, samples=60, bait=10, planted=30, strength=0.5)


@pytest.fixture(scope="module")
def arguments(truth):
    return {"matrix": truth.tissues, "bait": truth.bait, "method": ["consensus", "mean"]}


@pytest.fixture(scope="module")
def results(truth, arguments):
    return distfish.evaluate(gene_sets=truth.bait + truth.planted, **arguments)


def test_recovery_is_that_of_a_ranking_made_without_the_held_out_genes(truth, arguments, results):
    recovery = results.recovery.set_index(["method", "tissue"])
    curves = results.recovery_curve.set_index(["method", "tissue", "top"])["found"]
    for key, rows in distfish.rank(**arguments).ranking.groupby(["method", "tissue"]):
        is_target = rows["gene"].isin(truth.planted)
        assert recovery.loc[key, "held_out"] == 30
        assert recovery.loc[key, "average_precision"] == pytest.approx(
            average_precision_score(is_target, rows["score"])
        )
        assert curves[*key, 50] == is_target.head(50).sum()


def test_the_control_does_not_depend_on_the_bait(truth):
    baits = {"a": truth.bait[:5], "b": truth.bait[5:]}
    top = distfish.evaluate(truth.tissues, gene_sets=truth.planted, bait=baits).top_genes
    top = (
        top[~top["gene"].isin(truth.bait)].query("tissue == 'all'").groupby(["method", "bait_set"])
    )
    top_50 = top["gene"].agg(lambda genes: tuple(genes[:50]))
    assert top_50["control", "a"] == top_50["control", "b"]
    assert top_50["consensus", "a"] != top_50["consensus", "b"]


def test_overlap_counts_shared_top_genes(results):
    top_genes = results.top_genes.groupby(["method", "tissue"])["gene"].agg(list)
    assert len(results.overlap) == 3 * 6 * 10
    for row in results.overlap.itertuples():
        first, second = (top_genes[row.method, name][: row.top] for name in (row.tissue, row.other))
        assert row.shared == len(set(first) & set(second))


def test_drawn_baits_depend_only_on_seed_and_members(truth):
    def draw_baits(sets, seed=0):
        matrix = truth.tissues["tissue_1"]
        return distfish.evaluate(matrix, gene_sets=sets, seed=seed).run["bait_sets"]

    baits = draw_baits({"set": truth.planted, "tiny": truth.bait[:5]})
    assert list(baits) == ["set"]
    assert len(baits["set"]) == 15
    assert (
        draw_baits({"set": truth.planted[::-1]})
        == baits
        != draw_baits({"set": truth.planted}, seed=1)
    )


def test_a_run_is_continued_only_with_the_same_gene_sets(truth, tmp_path):
    def run_evaluate(members):
        return distfish.evaluate(truth.tissues, gene_sets=members, bait=truth.bait, out=tmp_path)

    pd.testing.assert_frame_equal(
        run_evaluate(truth.planted).methods, run_evaluate(truth.planted).methods
    )
    with pytest.raises(distfish.StoreError, match="gene_sets"):
        run_evaluate(truth.planted[1:])


def test_gene_sets_without_held_out_genes_are_rejected(truth):
    with pytest.raises(distfish.InputError, match="no gene outside"):
        distfish.evaluate(truth.tissues, gene_sets=truth.bait, bait=truth.bait)
    with pytest.raises(distfish.InputError, match="No gene set is named 'bait'"):
        distfish.evaluate(truth.tissues, gene_sets={"a": ["G1"], "b": ["G2"]}, bait=truth.bait)
    with pytest.raises(distfish.InputError, match="needs 6 genes"):
        distfish.evaluate(truth.tissues, gene_sets=truth.bait[:5])


@pytest.mark.slow
def test_consensus_recovers_hallmark_sets(data_directory):
    means = distfish.evaluate(
        data_directory / "tissues",
        gene_sets=data_directory / "genesets/h.all.v7.0.symbols.gmt",
        bait=data_directory / "genesets/hallmark_baits.gmt",
    ).methods.set_index(["tissue", "method"])
    assert means.loc[("all", "consensus"), "gene_sets"] == 43
    assert means.loc[("all", "consensus"), "average_precision"] >= 0.115
    assert means.loc[("all", "control"), "average_precision"] < 0.03
