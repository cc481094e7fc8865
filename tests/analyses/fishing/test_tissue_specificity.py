"""A gene is called tissue-specific only if there is evidence that the tissues differ."""

import pytest

import distfish
from tests.support.controls import LIVER, read_test_matrix, split_samples


@pytest.fixture(scope="module")
def liver(data_directory):
    return read_test_matrix(data_directory / LIVER)


def test_random_halves_of_a_cohort_have_no_specific_genes(liver):
    genes = distfish.fish(split_samples(liver, 0), bait="cholesterol", rounds=100).across_tissues()
    assert (genes["found_in"] == 1).sum() > 20
    assert set(genes["pattern"]) == {"shared", "cannot tell"}


def test_one_fishable_tissue_has_no_specific_genes(truth):
    tissues = {name: truth.tissues[name] for name in ("tissue_1", "silent_3")}
    genes = distfish.fish(tissues, bait=truth.bait, rounds=30).across_tissues()
    assert genes["pattern"].tolist() == ["cannot tell"] * len(truth.planted)


def test_a_gene_uncorrelated_with_the_bait_in_one_tissue_is_specific(truth):
    tissues = {name: truth.tissues[name].copy() for name in ("tissue_1", "tissue_2")}
    specific_genes = truth.planted[:5]
    missing_gene = truth.planted[5]
    # Reversing the sample order removes the correlation of these genes with the bait.
    tissues["tissue_2"].loc[specific_genes] = (
        tissues["tissue_2"].loc[specific_genes].to_numpy()[:, ::-1]
    )
    tissues["tissue_2"] = tissues["tissue_2"].drop(missing_gene)
    genes = distfish.fish(tissues, bait=truth.bait, rounds=30).across_tissues().set_index("gene")
    assert genes.index[genes["pattern"] == "specific"].tolist() == specific_genes
    assert genes.loc[missing_gene, "pattern"] == "cannot tell"


def test_liver_and_breast_have_shared_and_specific_genes(liver, data_directory):
    tissues = {"liver": liver, "breast": data_directory / "tissues/breast.txt.gz"}
    genes = distfish.fish(tissues, bait="cholesterol", rounds=100).across_tissues()
    assert set(genes["pattern"]) == {"shared", "specific", "cannot tell"}
    assert genes.query("pattern == 'specific'")["difference_q_value"].max() <= 0.05
