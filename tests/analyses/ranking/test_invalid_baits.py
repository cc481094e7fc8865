"""`rank` reports no genes for a bait set that is incoherent or too large."""

import pytest

import distfish
from tests.support import read_report_text
from tests.support.controls import draw_random_lists, read_test_matrix


def test_the_ranking_of_a_random_bait_is_not_reported_or_enriched(truth):
    tissue = truth.tissues["tissue_1"]
    random_genes = tissue.index.difference(truth.bait + truth.planted)[:: 3000 // 8].tolist()
    results = distfish.rank(
        truth.tissues, bait={"random": random_genes}, method=["consensus", "mean"]
    )
    top_genes = results.table("ranking", top=1)["gene"]
    for text in (read_report_text(results), repr(results)):
        assert not [gene for gene in top_genes if gene in text]
    assert not results.bait_sets["coherent"].item()
    with pytest.raises(distfish.InputError, match="random genes"):
        distfish.enrich(results, gene_sets={"module": truth.planted})

    results = distfish.rank(truth.tissues, bait={"a_random": random_genes, "true": truth.bait})
    assert results.bait_sets.set_index("bait_set")["p_value"]["true"] == 1 / 200
    assert results.table("ranking", bait_set="true", top=1)["gene"].item() in repr(results)


@pytest.mark.slow
def test_real_baits_are_coherent_and_few_random_baits_are(data_directory):
    genes = read_test_matrix(data_directory / "tissues/liver.txt.gz").index
    baits = [
        data_directory / "genesets/process_baits.gmt",
        draw_random_lists(genes, [20] * 40, seed=0),
    ]
    verdicts = distfish.rank(data_directory / "tissues", bait=baits).bait_sets
    is_random = verdicts["bait_set"].str.startswith("random_")
    assert verdicts["coherent"][~is_random].tolist() == [True] * 20
    assert verdicts["coherent"][is_random].sum() <= 6


def test_an_oversized_bait_set_is_skipped_and_the_others_are_ranked(truth):
    genes = truth.tissues["tissue_1"].index.tolist()
    results = distfish.rank(truth.tissues, bait={"huge": genes[:2206], "known": truth.bait})
    status = results.tissues.set_index("bait_set")
    assert set(status.loc["huge", "status"]) == {"skipped"}
    assert status.loc["huge", "reason"].str.contains("2,206 genes").all()
    assert results.bait_sets["bait_set"].tolist() == ["known"]
