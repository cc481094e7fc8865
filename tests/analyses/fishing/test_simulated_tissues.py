"""Fishability, significance, stability and iteration, on simulated data with a known truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control, spearmanr

import distfish
from distfish.analyses.fishing.kernel.peeling import find_densest_subgraph
from distfish.core.statistics import compute_empirical_p_values, compute_q_values
from tests.support.calibration import run_calibration_trial


@given(st.lists(st.floats(0, 1), min_size=1, max_size=50))
def test_q_values_match_scipy(p_values):
    np.testing.assert_allclose(
        compute_q_values(np.array(p_values)), false_discovery_control(p_values)
    )


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=30)] * 2)
def test_p_values_count_ties_and_the_observation(observed, null):
    expected = [(1 + sum(n >= value for n in null)) / (1 + len(null)) for value in observed]
    np.testing.assert_allclose(
        compute_empirical_p_values(np.array(observed), np.array(null)), expected
    )


@pytest.mark.slow
def test_discoveries_are_calibrated_and_complete():
    grid = itertools.product((50, 120, 400, 800), (0, 5), ("strong", "weak", "no module"))
    table = pd.DataFrame(
        [run_calibration_trial(*setting, seed) for seed, setting in enumerate(grid, 100)]
    )
    assert table.loc[table["fishable"], "false_share"].mean() <= 0.08
    assert table.query("bait == 'strong' and samples >= 120")["recall"].min() >= 0.85
    assert not table.query("bait == 'no module'")["fishable"].any()
    assert (table["factors"] == table["confounders"]).all()


def test_a_tight_bait_with_no_partners_finds_nothing():
    discovery_count = 0
    for seed in range(5):
        truth = distfish.simulate(tissues=1, silent=0, genes=4000, samples=50, planted=0, seed=seed)
        status = distfish.fish(truth.tissues, bait=truth.bait, rounds=200).tissues
        assert status["fishable"].item()
        discovery_count += status["discoveries"].item()
    assert discovery_count <= 3


def test_large_modules_are_separated():
    truth = distfish.simulate(tissues=1, silent=0, modules=8, planted=200, confounders=0)
    actual = set(distfish.fish(truth.tissues, bait=truth.bait, rounds=200).discoveries["gene"])
    assert len(actual ^ set(truth.planted)) <= 10


def test_force_fishes_but_flags_no_discovery(truth):
    results = distfish.fish(
        truth.tissues["silent_3"], bait=truth.bait, force=True, rounds=30, fdr=1, cutoff=0.5
    )
    assert results.tissues["status"].item() == "forced"
    assert (results.cfr["cfr"] >= 0.5).any()
    assert not results.cfr["discovery"].any()


def test_the_table_is_ranked_by_cfr_then_correlation(truth):
    tissue = truth.tissues["tissue_1"]
    cfr = distfish.fish(tissue, bait=truth.bait, rounds=40, factors=0, force=True).cfr
    ordered = cfr.sort_values(["cfr", "bait_correlation"], ascending=False)
    assert ordered["rank"].tolist() == list(range(1, len(tissue) - len(truth.bait) + 1))
    expected = spearmanr(tissue.loc[[cfr["gene"][0], *truth.bait]], axis=1).statistic[0, 1:]
    assert cfr["bait_correlation"][0] == pytest.approx(np.abs(expected).mean(), abs=1e-4)


def test_the_monte_carlo_error_matches_the_deviation_between_seeds(truth):
    tissue = truth.tissues["tissue_2"].iloc[:, :40]
    first, second = (
        distfish.fish(tissue, bait=truth.bait, rounds=300, seed=seed).cfr.set_index("gene")
        for seed in (1, 2)
    )
    z = (first["cfr"] - second["cfr"]) / np.hypot(first["cfr_error"], second["cfr_error"])
    z = z[(first["cfr"] + second["cfr"]).between(0.1, 1.9)]
    assert len(z) > 30
    assert 0.75 < z.std() < 1.25


def test_probe_gives_unrelated_bait_genes_a_low_stay_rate(truth):
    unrelated_genes = sorted(set(truth.tissues["tissue_1"].index) - {*truth.bait, *truth.planted})[
        :3
    ]
    results = distfish.probe(
        truth.tissues["tissue_1"], bait=[*truth.bait, *unrelated_genes, "ABSENT"]
    )
    bait = results.bait.set_index("gene")
    assert bait.loc[truth.bait, "stay_rate"].min() > 0.95
    assert bait.loc[unrelated_genes, "stay_rate"].max() < 0.2
    assert bait.loc["ABSENT", "status"] == "absent"
    assert sorted(results.subsets["gene"]) == truth.bait


def test_densest_finds_a_planted_clique_and_nothing_in_noise():
    weights = np.full((30, 30), -0.1) * (1 - np.eye(30))
    assert not find_densest_subgraph(weights, 5)[0].any()
    weights[10:18, 10:18] *= -3
    is_member, density = find_densest_subgraph(weights, 5)
    assert np.flatnonzero(is_member).tolist() == list(range(10, 18))
    assert density == pytest.approx(7 * 0.3)


def test_stability_scenarios_perturb_the_bait_and_retain_discoveries(truth):
    results = distfish.fish(
        truth.tissues["tissue_1"], bait=truth.bait, rounds=100, stability=True, stability_rounds=50
    )
    runs = results.stability.groupby(["scenario", "replicate"])["gene"].agg(set)
    candidates = set(results.cfr["gene"])
    assert len(runs) == 20
    assert all(len(candidates - genes) == 5 for genes in runs["bait_noise"])
    assert all(len(genes & set(truth.bait)) == 5 for genes in runs["bait_subset"])
    assert runs["bait_subset"][0] != runs["bait_subset"][1]
    summary = results.stability_summary.set_index("scenario")
    assert summary["discoveries_kept"].min() > 0.9
    assert summary["bait_fished_back"].dropna().to_dict() == {"bait_subset": pytest.approx(1, 0.1)}
    assert summary["cfr_correlation"]["sample_subsample"] < summary["cfr_correlation"]["reseed"]
    perturbed_cfrs = results.stability.query("scenario != 'reseed'").groupby("gene")["cfr"]
    actual = results.discoveries.set_index("gene")["stability"]
    np.testing.assert_allclose(
        actual, perturbed_cfrs.agg(lambda cfr: np.mean(cfr >= 0.99))[actual.index]
    )


def test_a_gene_constant_in_a_subsample_is_excluded_and_counted(truth):
    tissue = truth.tissues["tissue_1"].copy()
    tissue.loc["SPIKE1"] = np.float32(5.5)
    tissue.iloc[-1, 0] = 4.5
    options = {"rounds": 5, "stability_rounds": 2, "replicates": 8, "sample_subsample": 0.5}
    results = distfish.fish(
        tissue, bait=truth.bait, stability=True, factors=0, force=True, **options
    )
    tested_count = len(
        results.stability.query("gene == 'SPIKE1' and scenario == 'sample_subsample'")
    )
    summary = results.stability_summary.set_index("scenario")
    assert 0 < tested_count < 8
    assert summary["genes_left_out"]["sample_subsample"] == (8 - tested_count) / 8


def simulate_rotated_genes(angles):
    """Return a matrix whose first genes follow the bait's activity rotated by `angles` degrees."""
    generator = np.random.default_rng(0)
    values = generator.standard_normal((9000, 150))
    radians = np.radians(angles)
    values[: len(angles)] += (
        2 * np.c_[np.cos(radians), np.sin(radians)] @ generator.normal(size=(2, 150))
    )
    return pd.DataFrame(values, [f"g{n}" for n in range(9000)]).add_prefix("s")


def test_iteration_converges_on_a_module(truth):
    results = distfish.fish(truth.tissues["tissue_1"], bait=truth.bait[:8], iterate=5, rounds=100)
    assert results.tissues["iteration_stop"].item() == "converged"
    assert set(results.iterations["gene"]) >= {*truth.planted, *truth.bait[8:]}
    assert set(results.iterations.query("iteration == 0")["gene"]) == set(
        results.discoveries["gene"]
    )


def test_iteration_does_not_drift_to_another_process():
    tissue = simulate_rotated_genes([0] * 10 + [45] * 15 + [90] * 60)
    results = distfish.fish(tissue, bait=list(tissue.index[:10]), iterate=5, rounds=100, factors=0)
    assert results.tissues["iteration_stop"].item() == "drift"
    assert set(results.iterations["gene"]) == set(tissue.index[10:25])
