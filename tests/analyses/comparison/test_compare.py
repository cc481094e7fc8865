"""`distfish.compare`, checked against SciPy and on tissues that do not differ."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import distfish
from distfish.analyses.comparison import statistics
from distfish.cli import main
from distfish.preparation.ranks import normalize_rows
from tests.support import assert_tables_equal

GENE_NAMES = np.array([f"g{n:03}" for n in range(600)])
BAIT = GENE_NAMES[:10].tolist()
TABLES = ("differences", "contrasts")


def simulate_tissue(seed, sample_count=100, changes=()):
    """Return a matrix in which genes 0 to 49 load on one factor. Genes 0 to 9 are the bait.

    ``changes`` has pairs of gene indices and the loading that replaces their default.
    """
    generator = np.random.default_rng(seed)
    loadings = np.zeros((len(GENE_NAMES), 1))
    loadings[:50] = 0.75
    for rows, loading in changes:
        loadings[rows] = loading
    noise = generator.standard_normal((len(GENE_NAMES), sample_count))
    values = loadings * generator.standard_normal(sample_count) + np.sqrt(1 - loadings**2) * noise
    return pd.DataFrame(8 + values, GENE_NAMES, [f"s{seed}_{n}" for n in range(sample_count)])


def correlate_with_scipy(table, signs):
    """Return each gene's correlation with the activity of the bait genes that index ``signs``."""
    ranks = stats.zscore(stats.rankdata(table, axis=1), axis=1)
    activity = signs.to_numpy() @ ranks[table.index.get_indexer(signs.index)]
    return pd.Series([stats.pearsonr(row, activity)[0] for row in ranks], table.index)


def test_correlations_and_p_values_match_scipy_on_the_shared_bait():
    opposed = [(slice(0, 3), -0.75)]
    tissues = {
        "a": simulate_tissue(1, 60, opposed),
        "b": simulate_tissue(2, 90, opposed).drop([BAIT[9], "g300"]),
    }
    results = distfish.compare(tissues, bait=BAIT, factors=0)
    signs = pd.Series([-1] * 3 + [1] * 6, BAIT[:9])
    genes = results.differences.set_index("gene").sort_index()
    assert genes.index.tolist() == sorted({*GENE_NAMES[10:]} - {"g300"})
    a, b = (correlate_with_scipy(tissues[name], signs)[genes.index] for name in "ab")
    np.testing.assert_allclose(genes[["correlation", "other_correlation"]].T, [b, a], atol=1e-3)
    z = (np.arctanh(b) - np.arctanh(a)) / np.sqrt(1.06 / 57 + 1.06 / 87)
    np.testing.assert_allclose(genes["p_value"], 2 * stats.norm.sf(abs(z)), rtol=0.02)
    is_partner = abs(57 * np.arctanh(a) + 87 * np.arctanh(b)) / np.sqrt(1.06 * 144) > 3
    weighted = genes["p_value"] / (0.5 + 0.5 * is_partner * len(genes) / is_partner.sum())
    ordered = np.sort(weighted)
    steps = ordered * len(ordered) / np.arange(1, len(ordered) + 1)
    q = np.array([steps[ordered >= value].min() for value in weighted])
    np.testing.assert_allclose(genes["q_value"], q.clip(genes["p_value"], 1))
    (row,) = results.contrasts.itertuples()
    assert (row.tissue, row.other, row.baits_used, row.turned) == ("b", "a", 9, "g000, g001, g002")
    pairs = stats.spearmanr(tissues["b"].loc[signs.index].T)[0] * np.outer(signs, signs)
    assert row.tightness == pytest.approx(pairs[np.triu_indices(9, 1)].mean(), abs=1e-3)


def test_planted_differences_are_recovered_and_classified():
    planted = [(slice(10, 25), 0), (slice(25, 30), -0.75), (slice(50, 65), 0.75)]
    results = distfish.compare(
        {"a": simulate_tissue(1), "b": simulate_tissue(2, changes=planted)}, bait=BAIT
    )
    expected = pd.Series("", GENE_NAMES)
    expected.iloc[10:25] = "lost"
    expected.iloc[25:30] = "reversed"
    expected.iloc[50:65] = "gained"
    change = results.differences.set_index("gene")["change"]
    is_changed = expected[change.index] != ""
    assert (change == expected[change.index])[is_changed].mean() >= 0.8
    assert (change[~is_changed] != "").sum() <= 5


def test_bait_signs_are_shared_when_the_majority_differs_between_tissues():
    """Six bait genes oppose five, and one tissue lacks two of the six."""
    opposed = [(slice(0, 6), -0.75)]
    bait = GENE_NAMES[:11].tolist()
    tissues = {
        "a": simulate_tissue(1, changes=opposed),
        "b": simulate_tissue(2, changes=opposed).drop(bait[:2]),
    }
    partners = (
        distfish.compare(tissues, bait=bait).differences.set_index("gene").loc[GENE_NAMES[11:50]]
    )
    assert (partners[["correlation", "other_correlation"]] > 0.4).all(axis=None)


def test_incoherent_bait_is_reported_once():
    results = distfish.compare(
        {"a": simulate_tissue(1), "b": simulate_tissue(2, changes=[(slice(50), 0)])}, bait=BAIT
    )
    assert "differences" not in results.tables
    summary = " ".join(results.summary().split())
    assert summary.count("not coherent in b") == 1
    assert "The bait itself is looser in b" in summary


@pytest.mark.slow
def test_each_tissue_is_compared_with_the_coherent_rest_or_the_reference():
    tissues = {name: simulate_tissue(seed) for seed, name in enumerate("abc")}
    tissues |= {
        "unique": simulate_tissue(3, changes=[(99, 0.8)]),
        "silent": simulate_tissue(4, changes=[(slice(50), 0)]),
    }
    results = distfish.compare(tissues, bait=BAIT, factors=0)
    assert results.contrasts.set_index("tissue").loc["unique", "compared_with"] == "a, b, c"
    first = results.table("differences", tissue="unique").iloc[0]
    assert (first["gene"], first["other"], first["change"]) == ("g099", "rest", "gained")
    rest = [correlate_with_scipy(tissues[name], pd.Series(1, BAIT))["g099"] for name in "abc"]
    z = (np.arctanh(first["correlation"]) - np.arctanh(rest).mean()) / np.sqrt(1.06 / 97 * 4 / 3)
    assert stats.norm.isf(first["p_value"] / 2) == pytest.approx(z, abs=0.01)
    differences = distfish.compare(tissues, bait=BAIT, reference="unique").differences
    lost = differences[differences["gene"] == "g099"][["tissue", "other", "change"]]
    assert lost.to_numpy().tolist() == [[name, "unique", "lost"] for name in "abc"]


def test_tissues_that_share_too_few_bait_genes_are_not_compared():
    tissues = {"a": simulate_tissue(1).drop(BAIT[:4]), "b": simulate_tissue(2).drop(BAIT[6:])}
    assert "share fewer than 3" in distfish.compare(tissues, bait=BAIT).contrasts["reason"].item()


@pytest.mark.slow
def test_the_p_value_of_tightness_is_uniform_between_equal_tissues_of_unequal_size():
    generator = np.random.default_rng(0)
    signs = np.ones(8)

    def simulate_estimate(sample_count):
        values = generator.standard_t(4, (8, sample_count)) + generator.standard_t(4, sample_count)
        return statistics.estimate_tightness(normalize_rows(values), signs, sample_count)

    z_scores = np.array(
        [simulate_estimate(30).compare_with(simulate_estimate(60)) for _ in range(200)]
    )
    assert stats.kstest(statistics.compute_two_sided_p_values(z_scores), "uniform").pvalue > 0.01


def test_incremental_run_equals_a_single_run(tmp_path):
    paths = [tmp_path / f"{name}.tsv" for name in "abc"]
    for seed, path in enumerate(paths):
        simulate_tissue(seed, 40).to_csv(path, sep="\t")
    distfish.compare(paths[1:], bait=BAIT, out=tmp_path / "run")
    incremental = distfish.compare(paths[0], bait=BAIT, out=tmp_path / "run")
    assert_tables_equal(incremental, distfish.compare(paths, bait=BAIT), TABLES)


def test_no_table_contains_per_sample_values(tmp_path):
    results = distfish.compare(
        {"a": simulate_tissue(1, 40), "b": simulate_tissue(2, 40)}, bait=BAIT, out=tmp_path
    )
    assert set(results.tables) == {"tissues", "bait", *TABLES}
    for name in results.tables:
        assert not results.table(name).map(lambda cell: isinstance(cell, bytes)).any(axis=None)


@pytest.mark.parametrize("has_missing_genes", [False, True])
def test_work_is_linear_in_the_number_of_tissues(monkeypatch, has_missing_genes):
    """With `has_missing_genes`, no choice of half of the bait suits all tissues."""
    to_fisher_z = statistics.to_fisher_z
    value_counts = []

    def count_fisher_values(correlations, freedom):
        value_counts.append(correlations.size)
        return to_fisher_z(correlations, freedom)

    monkeypatch.setattr(statistics, "to_fisher_z", count_fisher_values)
    tissues = {f"t{seed}": simulate_tissue(seed, 30)[:300] for seed in range(24)}
    if has_missing_genes:
        tissues = {name: rows.drop(BAIT[int(name[1:]) % 10]) for name, rows in tissues.items()}
    contrasts = distfish.compare(tissues, bait=BAIT, factors=0).contrasts
    assert (contrasts["tested"] == 290).sum() == 24
    # Each tissue is measured once, and one that lacks a common bait gene with 8 others.
    assert sum(value_counts) <= 24 * 300 * (9 if has_missing_genes else 1)


def test_the_rest_of_many_tissues_is_the_mean_of_the_others():
    tissues = {f"t{seed}": simulate_tissue(seed, 40)[:300] for seed in range(10)}
    results = distfish.compare(tissues, bait=BAIT, factors=0)
    others = [rows for name, rows in tissues.items() if name != "t3"]
    genes = results.table("differences", tissue="t3").set_index("gene")
    z_scores = [
        np.arctanh(correlate_with_scipy(rows, pd.Series(1, BAIT))[genes.index]) for rows in others
    ]
    expected = np.tanh(np.mean(z_scores, axis=0))
    np.testing.assert_allclose(genes["other_correlation"], expected, atol=1e-3)
    pairs = [stats.spearmanr(rows.loc[BAIT].T)[0][np.triu_indices(10, 1)] for rows in others]
    contrast = results.table("contrasts", tissue="t3").iloc[0]
    assert contrast["other_tightness"] == pytest.approx(np.mean(pairs), abs=1e-3)


def test_summary_reports_directions_and_unused_bait_genes():
    first = simulate_tissue(1, changes=[(0, -0.75), (51, -0.8)])
    second = simulate_tissue(2, changes=[(0, -0.75), (50, -0.8)]).drop(BAIT[9])
    results = distfish.compare({"a": first, "b": second}, bait=[*BAIT, "TYPO"], factors=0)
    genes = results.differences.set_index("gene").loc[["g050", "g051"]]
    assert genes[["change", "direction"]].to_numpy().tolist() == [["gained", -1], ["lost", -1]]
    summary = " ".join(results.summary().split())
    assert "Gained: g050 (against)" in summary
    assert "does not express them: g009, TYPO." in summary
    assert "as they oppose the others: g000." in summary


@pytest.mark.slow
def test_the_command_the_report_and_the_session_agree(tissue_files, tmp_path):
    arguments = [
        "compare",
        str(tissue_files[0]),
        "--bait",
        tissue_files[1],
        "--reference",
        "tissue_1",
    ]
    stdout = CliRunner().invoke(main, [*arguments, "--out", str(tmp_path)]).stdout
    assert stdout.startswith("“bait” in ")
    assert "Tissues were compared with tissue_1." in Path(distfish.report(tmp_path)).read_text()
    distfish.export(tmp_path, tmp_path / "genes.tsv")
    assert "other_correlation" in pd.read_csv(tmp_path / "genes.tsv", sep="\t")
    with distfish.Session(tissue_files[0]) as session:
        session_results = session.compare(tissue_files[1], reference="tissue_1")
    assert_tables_equal(session_results, distfish.open_results(tmp_path), TABLES)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [("a", {}, "needs two tissues"), ("ab", {"reference": "c"}, "is 'c', but .* 'a', 'b'")],
)
def test_rejects_a_single_tissue_or_an_unknown_reference(names, options, message):
    with pytest.raises(distfish.InputError, match=message):
        distfish.compare({n: simulate_tissue(ord(n), 30) for n in names}, bait=BAIT, **options)


@pytest.mark.slow
def test_random_halves_of_a_real_cohort_give_few_false_positives(data_directory):
    cohort = pd.read_csv(data_directory / "tissues/breast.txt.gz", sep="\t", index_col=0).iloc[
        :, 1:
    ]
    cohort = cohort.sample(frac=1, axis=1, random_state=0)
    halves = {"a": cohort.iloc[:, ::2], "b": cohort.iloc[:, 1::2]}
    tested = distfish.compare(halves, bait=data_directory / "genesets/process_baits.gmt").contrasts
    tested = tested[tested["tested"] > 0]
    assert len(tested) >= 10
    assert tested[["gained", "lost", "reversed"]].sum(axis=1).mean() <= 1
