"""P-values are calibrated, and artefacts of the data give no excess of false discoveries."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import distfish
from distfish.analyses.fishing.gene_test import compute_p_values
from tests.support import artefacts, decoys, get_summary
from tests.support.controls import read_test_matrix

FAST_OPTIONS = {"rounds": 100, "progress": False}


def test_p_values_match_students_t_for_normal_data():
    truth = distfish.simulate(tissues=1, silent=0, genes=4000, samples=80, confounders=0, modules=0)
    matrix = truth.tissues["tissue_1"]
    cfr = distfish.fish(matrix, bait=truth.bait, correlation="pearson", factors=0, rounds=1).cfr
    activity = stats.zscore(matrix.loc[truth.bait], axis=1).mean(axis=0)
    expected = stats.pearsonr(matrix.loc[cfr["gene"]], np.asarray(activity), axis=1).pvalue
    is_moderate = expected > 1e-3
    np.testing.assert_allclose(cfr["p_value"][is_moderate], expected[is_moderate], rtol=0.4)
    np.testing.assert_allclose(np.log(cfr["p_value"]), np.log(expected), rtol=0.2, atol=0.1)
    strongest = cfr[cfr["gene"].isin(truth.planted)]
    assert strongest["q_value"].nunique() > 0.8 * len(strongest)


@given(st.integers(0, 2**32), st.integers(1, 5000), st.integers(5, 500))
def test_a_stronger_correlation_never_has_a_larger_p_value(seed, null_count, sample_count):
    null_values = np.random.default_rng(seed).beta(0.5, sample_count / 2, null_count)
    p_values = compute_p_values(np.linspace(0, 1, 500), null_values)
    assert p_values[0] == 1
    assert p_values[-1] > 0
    assert (np.diff(p_values) <= 0).all()


@pytest.mark.slow
def test_independent_genes_have_uniform_p_values_in_real_tissues(data_directory):
    tissues = {
        name: read_test_matrix(data_directory / f"tissues/{name}.txt.gz")
        for name in ("kidney", "uterus")
    }
    genes = tissues["kidney"].index[::8]
    tissues = {
        name: decoys.append_decoys(matrix, genes, seed)
        for seed, (name, matrix) in enumerate(tissues.items())
    }
    baits = ["cholesterol", data_directory / "genesets/process_baits.gmt"]
    results = distfish.fish(tissues, bait=baits, rounds=25, whole_bait=True, progress=False)
    assert results.tissues["jaccard"][results.tissues["fishable"]].min() < 0.6  # Loose baits too.
    for rows in (results.cfr, results.pooled):
        summary = decoys.summarize_p_values(rows)
        assert len(summary) > 10
        assert summary["distance"].max() < 0.06
        assert summary["below_0.001"].mean() < 0.002
        assert summary["significant_share"].max() < 0.3


@pytest.mark.parametrize(
    "simulator",
    [
        pytest.param(partial(artefacts.simulate_ties, position="middle"), id="ties"),
        pytest.param(partial(artefacts.simulate_ties, position="ceiling"), id="ceiling"),
        pytest.param(partial(artefacts.simulate_batch, shift=3), id="batch"),
        pytest.param(partial(artefacts.simulate_batch, shift=10), id="far batch"),
        pytest.param(partial(artefacts.simulate_repeated_cohort, noise=0.3), id="repeated cohort"),
        pytest.param(partial(artefacts.simulate_unnamed_donors, noise=1), id="unnamed donors"),
    ],
)
@pytest.mark.slow
def test_an_artefact_gives_few_false_discoveries(simulator):
    counts = artefacts.count_false_discoveries(simulator, range(10), rounds=100)
    false_count, discovery_count = counts
    assert discovery_count > 150
    assert false_count <= 0.08 * discovery_count


def test_a_small_batch_alone_is_reported_and_gives_no_discovery():
    truth = artefacts.simulate_batch(1, shift=5, strength=0)
    results = distfish.fish(truth.tissues, bait=truth.bait, **FAST_OPTIONS)
    assert (results.cfr["cfr"] >= 0.99).sum() > 100
    assert results.discoveries.empty
    assert "carry much of the variance of “bait”: 4 in tissue_1" in get_summary(results)


def test_copies_in_another_tissue_are_counted_and_unrelated_samples_are_not(truth):
    repeated = artefacts.simulate_repeated_cohort(0, noise=0.3)
    results = distfish.fish(repeated.tissues, bait=repeated.bait, pool="only", **FAST_OPTIONS)
    assert "a copy of 30 samples" in get_summary(results)
    unrelated = distfish.fish(truth.tissues, bait=truth.bait, pool="only", **FAST_OPTIONS)
    assert unrelated.bait_sets["copied_samples"].item() == 0


def test_iterations_keep_the_q_values_of_the_first_bait(data_directory):
    cohort = data_directory / "liver/GSE130970_log2cpm_centred.tsv.gz"
    results = distfish.fish(cohort, bait="cholesterol", iterate=1, **FAST_OPTIONS)
    later = results.iterations.query("iteration > 0").set_index("gene")["q_value"]
    assert len(later)
    assert later.equals(results.cfr.set_index("gene")["q_value"][later.index])
    assert later.max() <= 0.05


def test_ties_do_not_promote_genes_in_a_ranking_by_correlation():
    truth = artefacts.simulate_ties(0, position="middle")
    top = distfish.rank(truth.tissues, bait=truth.bait, method="mean").table("ranking", top=60)
    assert top["gene"].isin(truth.planted).mean() > 0.9


def test_independent_genes_have_uniform_p_values_in_single_cells():
    truth = distfish.simulate_cells(cells=1200, genes=10_000, types=2, donor_effect=1)
    results = distfish.fish(truth.cells, bait=truth.bait, rounds=1, progress=False)
    for rows in (results.cfr, results.pooled):
        p_values = rows["p_value"][~rows["gene"].isin(truth.planted)]
        assert stats.kstest(p_values, "uniform").statistic < 0.04
        assert (p_values < 0.001).mean() < 0.003
