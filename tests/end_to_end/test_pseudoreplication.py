"""Duplicated samples, and repeated samples of one donor, do not count as independent samples."""

import numpy as np
import pandas as pd
import pytest

import distfish
from tests.support.controls import measure_repeated_donor_fdr, read_test_matrix


@pytest.mark.parametrize("noise", [0, 0.05])
def test_duplicating_a_cohort_does_not_inflate_its_discoveries(data_directory, noise):
    cohort = read_test_matrix(data_directory / "tissues/liver.txt.gz")
    copies = cohort * np.exp2(np.random.default_rng(0).normal(0, noise, cohort.shape))
    duplicated_cohort = pd.concat([copies.add_suffix("_again"), cohort], axis=1)
    expected = distfish.fish(cohort, bait="cholesterol", rounds=100)
    actual = distfish.fish(duplicated_cohort, bait="cholesterol", rounds=100)
    assert actual.tissues["samples"].item() == cohort.shape[1]
    if noise:
        assert len(actual.discoveries) < 1.5 * len(expected.discoveries)
    else:
        pd.testing.assert_frame_equal(actual.cfr, expected.cfr)


def test_donors_are_inferred_from_gtex_sample_ids(truth):
    tissue = truth.tissues["tissue_1"]
    ids = [f"GTEX-1{index // 2:04}-{index % 2}226-SM-5GZZ7" for index in range(tissue.shape[1])]
    results = distfish.probe(tissue.set_axis(ids, axis=1), bait=truth.bait)
    assert results.tissues["samples"].item() == tissue.shape[1] // 2


def test_a_donor_column_controls_the_fdr_of_repeated_samples():
    rates = [measure_repeated_donor_fdr(60, 0.7, seed, has_donor_column=True) for seed in range(6)]
    assert np.mean(rates) < 0.08


def test_duplicated_samples_do_not_count_towards_min_samples(truth):
    small_tissue = truth.tissues["tissue_1"].iloc[:, :12]
    duplicated_tissue = pd.concat([small_tissue, small_tissue.add_suffix("b")], axis=1)
    with pytest.raises(distfish.InputError, match="12 samples after merging its 24"):
        distfish.fish(duplicated_tissue, bait=truth.bait)
