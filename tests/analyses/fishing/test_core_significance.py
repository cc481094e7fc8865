"""The search for a core finds a planted module, and none in random gene lists."""

import pytest

import distfish
from tests.support.controls import LIVER, draw_random_lists, read_test_matrix


@pytest.fixture(scope="module")
def liver(data_directory):
    return read_test_matrix(data_directory / LIVER)


@pytest.mark.slow
def test_random_lists_have_no_core(liver):
    baits = draw_random_lists(liver.index, [200] * 12, seed=0)
    status = distfish.probe(liver, bait=baits, find_bait=True).tissues
    assert status["fishable"].sum() <= 1
    assert status["reason_json"].str.contains("no_core").sum() >= 11


def test_a_module_among_random_genes_is_a_core(truth):
    tissue = truth.tissues["tissue_1"]
    unrelated_genes = tissue.index.difference(truth.bait + truth.planted)[::100].tolist()
    results = distfish.probe(tissue, bait=truth.bait + unrelated_genes, find_bait=True)
    assert results.tissues["core_p_value"].item() == 1 / 500
    assert sorted(results.subsets.query("subset == 1")["gene"]) == truth.bait
