"""Every output distinguishes genes that are anticorrelated with the bait from the others."""

import numpy as np
import pytest
from scipy.stats import spearmanr

import distfish
from tests.support import read_report_text
from tests.support.controls import read_test_matrix

RIBOSOME_BIOGENESIS = "NOP1,NOP2,NOP4,DBP3,DRS1,RRP5,NSR1,HAS1,ENP1,ROK1"


@pytest.fixture(scope="module")
def inverted_tissue(truth):
    """A tissue in which ten planted genes and two bait genes are inverted (anticorrelated)."""
    tissue = truth.tissues["tissue_1"].copy()
    inverted_genes = truth.planted[:10] + truth.bait[:2]
    tissue.loc[inverted_genes] = 20 - tissue.loc[inverted_genes]
    return tissue


def test_anticorrelated_yeast_genes_have_a_negative_direction(data_directory):
    results = distfish.fish(
        data_directory / "yeast/gasch2000.tsv.gz",
        id_map=data_directory / "yeast/genes.tsv.gz",
        bait=RIBOSOME_BIOGENESIS,
        rounds=200,
    )
    discoveries = results.discoveries.set_index("symbol")
    assert discoveries.loc["SSE2", "direction"] == -1
    matrix = read_test_matrix(data_directory / "yeast/gasch2000.tsv.gz")
    bait_mean = matrix.loc[results.bait["gene"]].mean()
    correlations = matrix.loc[discoveries["gene"]].corrwith(bait_mean, axis=1)
    assert (np.sign(correlations.to_numpy()) == discoveries["direction"]).mean() > 0.95
    assert results.tissues["opposing"].item() == (discoveries["direction"] < 0).sum() > 20


def test_gene_tables_summary_report_and_plot_show_the_direction(inverted_tissue, truth):
    options = {"rounds": 30, "iterate": 1, "stability": True, "replicates": 1, "find_bait": True}
    fished = distfish.fish(inverted_tissue, bait=truth.bait, stability_rounds=2, **options)
    ranked = distfish.rank(inverted_tissue, bait=truth.bait, method=["mean", "wgcna", "fusion"])
    recommended = distfish.recommend(
        inverted_tissue, bait=truth.bait[2:], prepare=True, random_queries=0
    )
    table_names = ("cfr", "bait", "subsets", "iterations", "stability_genes")
    fishing_tables = [fished.table(name) for name in table_names]
    for gene_table in (*fishing_tables, ranked.ranking, ranked.fusion, recommended.ranking):
        genes = gene_table[gene_table["gene"].isin(truth.bait + truth.planted)]
        is_inverted = genes["gene"].isin(truth.planted[:10] + truth.bait[:2])
        assert is_inverted.any()
        assert genes["direction"].tolist() == np.where(is_inverted, -1, 1).tolist()
    assert "against" in repr(fished)
    assert "opposed to the bait: 10" in read_report_text(fished)
    labels = [label.get_text() for label in distfish.plot.across_tissues(fished).get_xticklabels()]
    assert sorted(label for label in labels if "against" in label) == [
        f"{gene} (against)" for gene in truth.planted[:10]
    ]


def test_activity_correlation_is_the_correlation_of_ranks_with_the_signed_bait_ranks(
    inverted_tissue, truth
):
    cfr = distfish.fish(inverted_tissue, bait=truth.bait, rounds=1, factors=0, force=True).cfr
    ranks = inverted_tissue.rank(axis=1)
    activity = ranks.loc[truth.bait[2:]].sum() - ranks.loc[truth.bait[:2]].sum()
    expected = ranks.loc[cfr["gene"]].corrwith(activity, axis=1)
    np.testing.assert_allclose(cfr["activity_correlation"], expected, atol=2e-4)
    assert spearmanr(activity, inverted_tissue.loc[truth.planted[0]]).statistic < 0


def test_enrichment_does_not_mix_directions(inverted_tissue, truth):
    gene_sets = {"against": truth.planted[:10], "with": truth.planted[10:]}
    results = distfish.enrich(
        distfish.fish(inverted_tissue, bait=truth.bait, rounds=30), gene_sets=gene_sets
    )
    enriched = results.enrichment.query("q_value <= 0.05").set_index("gene_set")
    assert enriched["chosen"].to_dict() == {"against": 10, "with": 20}
    assert enriched["direction"].to_dict() == {"against": -1, "with": 1}
