"""Selecting the genes of a plot by name."""

import pytest

import distfish


def test_across_tissues_plots_the_named_genes_and_rejects_unknown_ones(truth):
    results = distfish.fish(truth.tissues, bait=truth.bait, rounds=10)
    expected_genes = [truth.planted[3], results.cfr["gene"].iloc[-1]]
    ax = distfish.plot.across_tissues(results, genes=expected_genes)
    assert [label.get_text() for label in ax.get_xticklabels()] == expected_genes
    with pytest.raises(distfish.InputError, match="'TYPO'"):
        distfish.plot.across_tissues(results, genes=["TYPO"])
