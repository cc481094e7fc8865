import numpy as np
import pandas as pd
import pytest

import distfish
from distfish.io.gene_sets.baits import CHOLESTEROL


@pytest.fixture(scope="module")
def truth():
    return distfish.simulate(
        tissues=2, silent=0, genes=600, samples=(90, 60), planted=30, modules=2, confounders=0
    )


def test_tmem97_alone_ranks_cholesterol_genes_first(data_directory):
    results = distfish.rank(data_directory / "tissues/liver.txt.gz", bait="TMEM97")
    assert results.table("ranking", top=10)["gene"].isin(CHOLESTEROL.spellings).sum() > 5


def test_one_gene_has_a_ranking_and_no_verdict(truth, tmp_path):
    results = distfish.rank(truth.tissues, bait=truth.bait[0], out=tmp_path)
    top_genes = results.table("ranking", top=20)["gene"]
    assert top_genes.isin([*truth.bait, *truth.planted]).mean() > 0.5
    assert results.bait_sets[["p_value", "recall_at_100"]].isna().all(axis=None)
    weights = results.weights["weight"]
    assert weights.max() / weights.min() == pytest.approx(np.sqrt(90 / 60))
    summary = " ".join(str(results).split())
    assert "single gene, so there is no verdict" in summary
    assert top_genes[0] in summary
    assert "False" not in summary


def test_baits_of_any_size_share_an_output_directory(truth, tmp_path):
    unrelated_gene = truth.tissues["tissue_1"].index.difference([*truth.bait, *truth.planted])[0]
    baits = {"one": truth.bait[:1], "two": truth.bait[:2], "odd": [truth.bait[0], unrelated_gene]}
    distfish.rank(truth.tissues, bait=baits, out=tmp_path)
    results = distfish.rank(truth.tissues, bait={"whole": truth.bait}, out=tmp_path)
    verdicts = pd.read_parquet(tmp_path / "bait_sets").set_index("bait_set")
    assert set(verdicts.query("coherent").index) == {"two", "whole"}
    assert verdicts["recall_at_100"].dropna().index.tolist() == ["whole"]
    reportable = results.presenter.filter_reportable(results.source.read("ranking", top=1))
    assert set(reportable["bait_set"]) == {"one", "two", "whole"}
    assert "2 of 3 bait sets are more coherent" in str(results)


def test_association_signature_and_fusion_accept_one_gene(truth):
    methods = ["mean", "median", "max", "signature", "fusion"]
    with distfish.Session(truth.tissues, factors=0) as session:
        top_genes = session.rank(truth.bait[:1], method=methods).table("ranking", top=10)
    assert set(top_genes["method"]) == set(methods)
    assert top_genes["gene"].isin([*truth.bait, *truth.planted]).mean() > 0.8


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (distfish.fish, {}),
        (distfish.rank, {"method": ["mean", "recommender"]}),
        (distfish.rank, {"method": "fusion", "fuse": "fishing"}),
    ],
)
def test_fishing_and_recommender_require_three_genes(truth, command, options):
    with pytest.raises(distfish.InputError, match=r"needs 3 .* any method but fishing"):
        command(truth.tissues, bait=truth.bait[:2], **options)


@pytest.mark.parametrize(
    ("present_count", "message"), [(0, "No bait gene was"), (2, "Fewer than 3")]
)
def test_absent_genes_do_not_make_a_small_bait(truth, present_count, message):
    with pytest.raises(distfish.InputError, match=message):
        distfish.rank(truth.tissues, bait=[*truth.bait[:present_count], "ABSENT1"])
