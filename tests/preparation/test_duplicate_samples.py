"""Detection and averaging of copied and same-donor samples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distfish
from distfish.preparation import duplicate_samples
from distfish.preparation.duplicate_samples import (
    average_columns,
    average_covariates,
    group_duplicates,
)


def find_groups(values, donors=None):
    genes = np.array([f"g{n}" for n in range(len(values))])
    donors = donors or [""] * values.shape[1]
    return group_duplicates(values.astype(np.float32), genes, donors).tolist()


@pytest.fixture
def noise():
    return np.random.default_rng(0).standard_normal((2000, 60))


def test_copies_and_donors_are_grouped_transitively(noise):
    noise[:, 1:4] = noise[:, :1] + 0.2 * noise[:, 1:4]
    noise[:, 30:55] = noise[:, 29:30]
    noise[::5, 2] = np.nan
    donors = ["a" if n in (3, 7) else "" for n in range(60)]
    expected = [0, 0, 0, 0, 4, 5, 6, 0, *range(8, 29), *[29] * 26, *range(55, 60)]
    assert find_groups(noise, donors) == expected


def test_conditions_outliers_and_sparse_samples_are_not_copies(noise):
    shift = 10 * np.random.default_rng(1).standard_normal((2000, 2))
    noise[:, :20] += shift[:, :1]
    noise[:, 20:22] += shift[:, 1:]
    noise[100:, 30:32] = np.nan
    assert find_groups(noise) == list(range(60))


def test_real_samples_are_not_classified_as_copies(data_directory):
    paths = ["tissues", "counts", "tumour", "yeast/gasch2000.tsv.gz", "formats/test_p100.gct"]
    inspection = distfish.inspect(
        [*(data_directory / p for p in paths), *data_directory.glob("liver/*.tsv.gz")]
    )
    assert inspection.tissues["samples"].sum() > 1100
    assert not [note for note in inspection.notes if "Merged" in note]


def test_merged_counts_are_still_counts():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (300, 140))).rename(index=str)
    sheet = pd.DataFrame({"id": counts.columns, "donor": [f"d{n // 7}" for n in range(140)]})
    tissue = distfish.inspect(counts, samples=sheet, donor_column="donor").tissues.iloc[0]
    assert (tissue["samples"], tissue["units"]) == (20, "counts")


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9) | st.just(np.nan)), min_size=1))
def test_averages_match_pandas(entries):
    labels, values = np.array(entries).T
    groups = pd.factorize(labels)[0]
    expected = pd.Series(values).groupby(groups).mean()
    np.testing.assert_allclose(average_columns(values[None], groups)[0], expected, atol=1e-12)


def test_categorical_covariates_are_averaged_as_fractions():
    covariates = {"age": [30.0, np.nan, 50.0], "batch": ["x", "y", "y"]}
    assert average_covariates(covariates, np.array([0, 0, 1])) == {
        "age": [30, 50],
        "batch=x": [0.5, 0],
        "batch=y": [0.5, 1],
    }


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
def test_nearest_samples_match_brute_force_search(missing_fraction, monkeypatch):
    monkeypatch.setattr(duplicate_samples, "_BLOCK_SIZE", 16)
    generator = np.random.default_rng(0)
    profiles = generator.standard_normal((50, 200), np.float32)
    profiles[generator.random(profiles.shape) < missing_fraction] = np.nan
    expected = np.nanmean((profiles[:, None] - profiles) ** 2, axis=2) + np.diag([np.inf] * 50)
    neighbours, distances = duplicate_samples._find_nearest(profiles, 11)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :11], rtol=1e-4)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, neighbours, 1), rtol=1e-4)
