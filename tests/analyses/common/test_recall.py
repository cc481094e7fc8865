import numpy as np
import pandas as pd
import pytest
from scipy import stats

import distfish
from distfish.analyses.common import recall


def simulate_weak_module(seed):
    """Return three tissues, in which the first 160 of 2,000 genes load weakly on one factor."""
    generator = np.random.default_rng(seed)
    tissues = {}
    for name in "abc":
        values = generator.normal(size=(2000, 50))
        values[:160] += 0.25 * generator.normal(size=50)
        tissues[name] = pd.DataFrame(values + 8).add_prefix("G", axis=0).add_prefix(name)
    return tissues


def test_leave_one_out_recall_estimates_the_recall_of_unknown_members():
    members = [f"G{index}" for index in range(160)]
    estimates, actual_recalls = [], []
    for seed in range(4):
        results = distfish.rank(simulate_weak_module(seed), bait=members[:40])
        estimates.append(results.bait_sets["recall_at_100"].item())
        actual_recalls.append(results.table("ranking", top=100)["gene"].isin(members).sum() / 120)
    assert 0.2 < np.mean(actual_recalls) < 0.8
    assert np.mean(estimates) == pytest.approx(np.mean(actual_recalls), abs=0.12)


def test_an_unrelated_bait_gene_is_not_recovered(truth):
    unrelated_gene = truth.tissues["tissue_1"].index.difference([*truth.bait, *truth.planted])[0]
    results = distfish.rank(truth.tissues, bait=[*truth.bait, unrelated_gene])
    size = len(truth.bait)
    assert results.left_out.query("rank > 100")["gene"].tolist() == [unrelated_gene]
    row = results.bait_sets.iloc[0]
    assert row["recall_at_100_low"] < row["recall_at_100"] == size / (size + 1)
    assert row["recall_at_100"] < row["recall_at_100_high"] < 1
    assert f"{size} of the {size + 1} bait genes that" in " ".join(str(results).split())


def test_interval_is_wilson_interval_for_the_effective_trial_count():
    table = recall.build_recall_table(np.repeat([11, 100, 101], [3, 6, 21]), 999)
    table = pd.DataFrame(table).set_index("top")
    assert table["found"].tolist() == [0, 3, 3, 9, 30, 30, 30]
    for top, hit_count in {10: 0, 100: 6, 200: 20}.items():
        expected = stats.binomtest(hit_count, 20).proportion_ci(method="wilson")
        assert tuple(table.loc[top, ["low", "high"]]) == pytest.approx(tuple(expected), abs=1e-4)


def test_methods_other_than_consensus_have_no_recall_estimate(truth):
    results = distfish.rank(truth.tissues, bait=truth.bait, method="mean")
    assert results.bait_sets["recall_at_100"].isna().all()
    assert "Left out" not in str(results)
