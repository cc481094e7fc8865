"""Preparation of bulk tissues, compared with reference implementations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.linalg import subspace_angles
from scipy.stats import rankdata
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.preprocessing import scale

from distfish import InputError, simulate
from distfish.options.preparation import PreparationOptions
from distfish.options.study import StudyOptions
from distfish.preparation import prepare
from distfish.preparation.peer import fit_peer
from distfish.preparation.ranks import compute_row_medians, rank_rows
from distfish.preparation.units import classify_units, estimate_library_sizes
from tests.support import make_labelled_array

ELEMENTS = st.sampled_from([np.nan, -0.0, 0.0, 1.0, -1.0]) | st.floats(-1e6, 1e6, width=32)
MATRICES = arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=ELEMENTS)


def simulate_confounded(factor_count=3, gene_count=2000, sample_count=80):
    """Return genes × samples values with hidden factors, and the centred factors."""
    generator = np.random.default_rng(0)
    hidden = generator.standard_normal((sample_count, factor_count))
    noise = generator.standard_normal((gene_count, sample_count)) * generator.uniform(
        0.3, 2, (gene_count, 1)
    )
    return noise + generator.standard_normal(
        (gene_count, factor_count)
    ) @ hidden.T, hidden - hidden.mean(0)


def compute_residuals(values, covariates=None, **options):
    expression = make_labelled_array(values, **covariates or {})
    return prepare(expression, PreparationOptions(**options))["residuals"].values


def regress_out(values, columns):
    design = np.c_[np.ones(values.shape[1]), columns]
    return values - (design @ np.linalg.lstsq(design, values.T)[0]).T


@given(MATRICES)
def test_ranks_match_scipy(values):
    np.testing.assert_array_equal(rank_rows(values), rankdata(values, axis=1, nan_policy="omit"))


@given(MATRICES)
def test_medians_match_pandas(values):
    expected = pd.DataFrame(values.astype(float)).median(axis=1)
    np.testing.assert_allclose(compute_row_medians(values), expected, rtol=1e-6, atol=1e-30)


@pytest.mark.parametrize(
    ("file", "units"),
    [
        ("counts/lcl_pickrell.tsv.gz", "counts"),
        ("counts/uterus_rsem.txt.gz", "counts"),
        ("tissues/liver.txt.gz", "linear"),
        ("reference/liver_2121.tsv.gz", "log"),
        ("yeast/gasch2000.tsv.gz", "log"),
    ],
)
def test_units_of_real_files_are_recognised(data_directory, file, units):
    values = (
        pd.read_csv(data_directory / file, sep="\t", index_col=0).iloc[:, 1:].to_numpy(np.float32)
    )
    assert classify_units(values) == units
    if units != "log":
        assert classify_units(np.log2(values + 1)) == "log"


def test_library_sizes_ignore_a_dominant_gene():
    generator = np.random.default_rng(0)
    depth = generator.uniform(0.5, 2, 30)
    counts = generator.poisson(generator.uniform(50, 500, (1000, 1)) * depth).astype(np.float32)
    counts[0, :15] = 1e6
    ratio = estimate_library_sizes(counts) / depth
    assert ratio.std() / ratio.mean() < 0.01


def test_linear_values_are_log_transformed():
    logs = simulate_confounded()[0] / 3 + 8
    np.testing.assert_allclose(compute_residuals(2**logs - 1), compute_residuals(logs), atol=1e-3)


def test_dropped_genes_have_reasons():
    values = 2 ** (simulate_confounded()[0] / 3 + 8)
    values[0], values[1, 30:], values[2, 30:] = 7, 0, np.nan
    assert prepare(make_labelled_array(values), PreparationOptions()).attrs["dropped"] == {
        "g00000": "constant",
        "g00001": "not expressed",
        "g00002": "too often missing",
    }


def test_missing_values_have_zero_residuals():
    values = simulate_confounded()[0]
    values[5, :10] = np.nan
    filled = np.nan_to_num(values[5] - np.nanmean(values[5]))
    np.testing.assert_allclose(compute_residuals(values, factors=0)[5], filled, atol=1e-5)
    assert not compute_residuals(values)[5, :10].any()


@pytest.mark.parametrize("factor_count", [0, 1, 5])
def test_auto_removes_exactly_the_confounders(factor_count):
    assert (
        prepare(
            make_labelled_array(simulate_confounded(factor_count)[0]), PreparationOptions()
        ).attrs["factors"]
        == factor_count
    )


@pytest.mark.parametrize(("genes", "planted"), [(1000, 60), (2000, 60), (12000, 400)])
def test_auto_does_not_remove_large_modules(genes, planted):
    (tissue,) = simulate(
        tissues=1, silent=0, genes=genes, samples=200, planted=planted, confounders=2
    ).tissues.values()
    assert (
        prepare(make_labelled_array(tissue.to_numpy()), PreparationOptions()).attrs["factors"] == 2
    )


def test_components_match_scikit_learn():
    values = simulate_confounded()[0]
    scores = PCA(3, svd_solver="full").fit_transform(scale(values.T))
    np.testing.assert_allclose(
        compute_residuals(values, factors=3), regress_out(values, scores), atol=1e-3
    )


def test_collinear_covariates_give_the_same_residuals_in_any_order():
    values, hidden = simulate_confounded()
    batch = np.array(["a", "b", "c", "b"] * 20)
    columns = [hidden[:, 0] * 1e6, batch, 2 * hidden[:, 0] + (batch == "a"), np.ones(80)]
    expected = regress_out(values, np.c_[hidden[:, 0], batch == "a", batch == "b"])
    for names in ("abcd", "dcba"):
        covariates = dict(zip(names, columns, strict=True))
        np.testing.assert_allclose(
            compute_residuals(values, covariates, factors=0), expected, atol=1e-4
        )


def test_peer_recovers_planted_factors_as_factor_analysis_does():
    values, hidden = simulate_confounded(4)
    centred = (values - values.mean(axis=1, keepdims=True)).astype(np.float32)
    start = np.linalg.qr(np.random.default_rng(1).standard_normal((80, 4)))[0]
    peer = fit_peer(centred, start)
    assert peer.has_converged
    assert np.cos(subspace_angles(peer.factors, hidden)).min() > 0.999
    expected = FactorAnalysis(4, random_state=0).fit_transform(centred.T)
    assert np.cos(subspace_angles(peer.factors, expected)).min() > 0.999
    assert fit_peer(centred, start, max_iterations=2)[2:] == (2, False)


def test_peer_shrinks_surplus_factors():
    values, hidden = simulate_confounded(2)
    actual = compute_residuals(values, factors=15, factor_model="peer")
    ideal = regress_out(values, hidden)
    assert np.linalg.norm(actual - ideal) < 0.5 * np.linalg.norm(
        compute_residuals(values, factors=15) - ideal
    )


def test_explicit_options_override_the_paper_preset():
    options = StudyOptions.parse({"preset": "paper", "factors": 10})
    assert (options.factors, options.factor_model, options.min_samples) == (10, "peer", 101)
    assert (options.min_expression, options.pseudocount) == (0.1, 0.01)


@pytest.mark.parametrize(
    ("options", "covariates", "message"),
    [
        ({"factors": 79}, {}, "Lower `factors`"),
        ({"units": "counts"}, {}, "Negative values"),
        ({}, {"donor": [f"d{n}" for n in range(80)]}, "donor take 79 dimensions"),
    ],
)
def test_invalid_preparation_raises_input_error(options, covariates, message):
    with pytest.raises(InputError, match=message):
        compute_residuals(simulate_confounded()[0], covariates, **options)
