import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from distfish.analyses.enrichment.statistics import cluster_tissues, compute_enrichment


@given(st.integers(0, 10_000), st.floats(0, 1))
def test_enrichment_agrees_with_fishers_exact_test(seed, chosen_fraction):
    generator = np.random.default_rng(seed)
    membership = generator.random((12, 60)) < generator.random((12, 1))
    is_chosen = generator.random(60) < chosen_fraction
    genes = np.array([f"g{index}" for index in range(60)], object)
    table = compute_enrichment(
        sparse.csc_array(membership),
        np.arange(12).astype(str),
        np.where(is_chosen, genes, None),
        range(5, 41),
    )
    assert sorted(table["gene_set"].astype(int)) == [
        index for index, is_member in enumerate(membership) if 5 <= is_member.sum() <= 40
    ]
    for row in table.itertuples():
        is_member = membership[int(row.gene_set)]
        counts = [
            [(in_set & in_group).sum() for in_set in (is_member, ~is_member)]
            for in_group in (is_chosen, ~is_chosen)
        ]
        np.testing.assert_allclose(row.p_value, stats.fisher_exact(counts, "greater").pvalue)
        assert row.genes.split() == genes[is_member & is_chosen].tolist()
    adjusted = table["p_value"] * len(table) / np.arange(1, len(table) + 1)
    np.testing.assert_allclose(table["q_value"], adjusted[::-1].cummin()[::-1])


def make_tests(**tissues):
    """Return enrichment rows from each tissue's list of −log10 p, with one value for each set."""
    rows = [
        (tissue, f"set{index}", 10.0**-score, 10.0**-score)
        for tissue, scores in tissues.items()
        for index, score in enumerate(scores)
    ]
    return pd.DataFrame(rows, columns=["tissue", "gene_set", "p_value", "q_value"])


def test_tissues_with_similar_profiles_share_a_cluster():
    tests = make_tests(a=[9, 8, 0], b=[0, 0, 400], c=[4, 3], d=[0, 1, 7], insignificant=[1, 0, 0])
    tree = cluster_tissues(tests)
    assert sorted(tree.groupby("cluster")["tissue"].agg(sorted)) == [["a", "c"], ["b", "d"]]
    assert np.isnan(tree["height"][0])
    assert np.isclose(tree["height"].min(), 1 - (9 * 4 + 8 * 3) / (np.hypot(9, 8) * 5))


def test_clustering_handles_one_or_no_significant_tissue():
    assert cluster_tissues(make_tests(a=[9], b=[0]))["tissue"].tolist() == ["a"]
    assert cluster_tissues(make_tests(a=[0], b=[0])).empty
