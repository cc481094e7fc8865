"""The recommender's plans, against Bioconductor's results and the paper's formulas."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from distfish.analyses.recommender import plans
from distfish.analyses.recommender.normalisation import NormalisedBuilder, normalise_rows
from distfish.analyses.recommender.options import RecommenderMethodOptions
from distfish.analyses.recommender.search import search_query
from distfish.core.errors import InputError
from distfish.core.tasks import BaitIndices, TissueInfo
from distfish.options.preparation import PreparationOptions
from distfish.preparation.expression import BulkExpression


def to_expression(frame):
    values = frame.astype("float32").rename_axis(index="gene", columns="sample")
    return BulkExpression(xr.DataArray(values))


def run_plan(frame, query, plan=None, **options):
    """Run `plan`, by default the full recommendation, without an engine, and return its output."""
    options = RecommenderMethodOptions(**options)
    builder = NormalisedBuilder(options.normalisation, None, options.variant == "paper")
    dataset = builder(to_expression(frame))
    genes = pd.DataFrame({"gene": dataset["gene"].values, "symbol": None})
    rows = np.flatnonzero(genes["gene"].isin(query))
    info = TissueInfo("t", genes, tuple(dataset["sample"].values), {}, {"q": BaitIndices(rows, {})})
    steps = plan(info, rows) if plan else plans.plan_recommendation(info, "q", options)
    arrays = {"normalised": dataset["normalised"].values}
    results = None
    try:
        while True:
            results = {task.key: task.run(arrays) for task in steps.send(results)}
    except StopIteration as stop:
        return stop.value


def simulate_module(
    seed, gene_count=1500, experiment_count=200, module_size=40, missing_fraction=0.2
):
    """Return a matrix whose first genes are co-regulated in the first 20% of the experiments."""
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(gene_count, experiment_count))
    active_count = experiment_count // 5
    values[:module_size, :active_count] *= 0.3
    values[:module_size, :active_count] += 0.7 * generator.choice([-1, 1], active_count)
    values[generator.random(values.shape) < missing_fraction] = np.nan
    return pd.DataFrame(
        values,
        [f"g{i:04}" for i in range(gene_count)],
        [f"e{j:03}" for j in range(experiment_count)],
    )


def compute_reference(frame, query, normalisation):
    """Return Z_E, the outsiders by experiment count, S_G and Z_G, by the paper's formulas."""
    ranks = frame.rank(axis=1)
    value_counts = frame.count(axis=1)
    if normalisation == "normal":
        y = ranks.div(value_counts + 1, axis=0).transform(stats.norm.ppf)
        variance = 1
    else:
        y = ranks.sub((value_counts + 1) / 2, axis=0).div(value_counts / 2, axis=0)
        variance = 1 / 3
    query_values = y.loc[query]
    deviation = (query_values.var(ddof=0) + 1 / (3 * y.shape[1] ** 2)) ** 0.5
    z = query_values.count() ** 0.5 * query_values.mean() / deviation
    z = z.where(query_values.count() >= min(5, len(query)))
    trials = {}
    for threshold in range(int(z.abs().nlargest(5).min()) + 1):
        profile = query_values.mean()[z.abs() >= threshold]
        terms = y[profile.index] * profile
        s = terms.mean(axis=1).where(terms.count(axis=1) >= 3)
        outsiders = (s.drop(query) > s[query].fillna(-np.inf).median()).sum()
        z_gene = terms.sum(axis=1) / (variance * (terms.notna() * profile**2).sum(axis=1)) ** 0.5
        trials[len(profile)] = (outsiders, abs(threshold - 2)), s, z_gene.where(s.notna())
    _, s, z_gene = min(trials.values(), key=lambda trial: trial[0])
    return z, {count: trial[0][0] for count, trial in trials.items()}, s, z_gene


@pytest.mark.parametrize("name", ["proteasome", "ergosterol"])
def test_matches_bioconductor(data_directory, yeast, reference, name):
    expected = reference[name]
    tables = run_plan(yeast, expected.index, variant="bioconductor", random_queries=0)
    hits = pd.read_csv(data_directory / "reference/recommender_hits.tsv", sep="\t").query(
        "query == @name"
    )
    top = tables["ranking"].head(len(hits))
    assert top["gene"].tolist() == hits["gene"].tolist()
    np.testing.assert_allclose(top[["score", "z_score"]], hits[["s_g", "z_g"]], rtol=0, atol=1e-5)
    summary = tables["queries"].iloc[0]
    assert summary["experiments_used"] == expected["experiments_used"].iloc[0]
    assert summary["hit_list_size"] == expected["size_at_half_recall"].iloc[0]
    ranks = tables["leave_one_out"].set_index("gene")["rank"]
    assert ranks.to_dict() == expected["leave_one_out_rank"].to_dict()


@pytest.mark.parametrize("normalisation", ["uniform", "normal"])
@pytest.mark.parametrize("name", ["proteasome", "ergosterol"])
def test_matches_the_formulas_of_the_paper(yeast, reference, name, normalisation):
    query = list(reference[name].index)
    frame = yeast[yeast.index.isin(query) | (np.arange(len(yeast)) % 4 == 0)]
    z, outsiders, scores, z_gene = compute_reference(frame, query, normalisation)
    tables = run_plan(frame, query, normalisation=normalisation, random_queries=0)
    experiments = tables["experiments"].set_index("experiment")
    np.testing.assert_allclose(experiments["z_score"][z.index], z, rtol=1e-4, atol=1e-5)
    assert tables["thresholds"].set_index("experiments")["outsiders"].to_dict() == outsiders
    ranking = tables["ranking"].set_index("gene").loc[frame.index]
    np.testing.assert_allclose(ranking["score"], scores, atol=1e-5)
    np.testing.assert_allclose(ranking["z_score"], z_gene, atol=1e-4)
    assert set(ranking.index[ranking["bait"]]) == set(query)

    groups = scores[query][lambda s: s >= scores.quantile(0.9)], scores.drop(query)
    top = scores.nlargest(30)
    ratio = np.divide(*(stats.norm.pdf(top, s.mean(), s.std()) for s in groups))
    np.testing.assert_allclose(ranking["likelihood_ratio"][top.index], ratio, rtol=1e-2)


def measure_recovery(seed):
    """Return how well a planted module and its experiments are recovered from 10 of its genes."""
    frame = simulate_module(seed)
    query, others = frame.index[:10], frame.index[10:]
    is_member = np.arange(len(others)) < 30
    tables = run_plan(frame, query, random_queries=20)
    scores = tables["ranking"].set_index("gene")["score"][others].fillna(-1)
    correlation = sum(frame.loc[others].T.corrwith(frame.loc[gene]) for gene in query)
    experiments = tables["experiments"]
    is_active = experiments["experiment"] < "e040"
    return {
        "recommender": average_precision_score(is_member, scores),
        "correlation": average_precision_score(is_member, correlation),
        "auroc": roc_auc_score(is_active, experiments["z_score"].abs().fillna(0)),
        "active_used": experiments["used"][is_active].mean(),
        "others_used": experiments["used"][~is_active].mean(),
        "stands_out": tables["queries"]["stands_out"].item(),
    }


@pytest.mark.slow
def test_recovers_a_planted_module_and_its_experiments():
    runs = pd.DataFrame([measure_recovery(seed) for seed in range(5)])
    assert (runs["recommender"] > runs["correlation"]).all()
    assert runs["recommender"].mean() > 0.9
    assert runs["auroc"].min() > 0.95
    assert runs["active_used"].min() > 0.9
    assert runs["others_used"].median() < 0.4
    assert runs["stands_out"].all()


def test_real_query_is_significant_and_random_percentiles_are_uniform(yeast, reference):
    tables = run_plan(yeast, reference["proteasome"].index, random_queries=200)
    holdouts = tables["leave_one_out"]
    assert holdouts.query("replicate == 0")["percentile"].min() > 95
    assert stats.kstest(holdouts.query("replicate > 0")["percentile"] / 100, "uniform")[0] < 0.07
    assert tables["queries"]["stands_out"].item()
    histogram = tables["experiment_histogram"]
    assert histogram["query"].sum() == tables["experiments"]["z_score"].count()
    tail = histogram[histogram["z_score"].abs() >= 5].sum()
    assert tail["query"] > 5 * tail["random"]


def test_false_positive_rate_on_noise_is_low():
    frame = simulate_module(0, gene_count=200, experiment_count=40, module_size=0)
    queries = [frame.index[start : start + 5] for start in range(0, 200, 5)]
    summary = pd.concat(
        run_plan(frame, query, random_queries=19, seed=seed)["queries"]
        for seed, query in enumerate(queries)
    )
    assert summary["stands_out"].sum() <= 5
    assert 0.35 < summary["p_value"].mean() < 0.7


@pytest.mark.parametrize("random_queries", [0, 18])
def test_stands_out_is_missing_with_too_few_random_queries(random_queries):
    frame = simulate_module(0, gene_count=200)
    summary = run_plan(frame, frame.index[:8], random_queries=random_queries)["queries"]
    assert pd.isna(summary["stands_out"].item())


def test_leave_one_out_flags_an_unrelated_gene_as_outlier():
    frame = simulate_module(1)
    holdouts = run_plan(frame, [*frame.index[:10], "g0700"], random_queries=0)["leave_one_out"]
    assert holdouts.query("outlier")["gene"].tolist() == ["g0700"]


def test_contributions_average_to_the_score():
    frame = simulate_module(2)
    tables = run_plan(frame, [*frame.index[:8], "g0700"], random_queries=0)
    means = tables["contributions"].groupby("gene")["contribution"].mean()
    scores = tables["ranking"].set_index("gene")["score"]
    assert set(means.index) == {*scores.index[:50], *frame.index[:8], "g0700"}
    np.testing.assert_allclose(means, scores[means.index], atol=1e-6)


@pytest.mark.parametrize("variant", ["paper", "bioconductor"])
def test_results_are_independent_of_input_order_and_batch_size(monkeypatch, variant):
    frame = simulate_module(3, gene_count=300, experiment_count=30).round()
    expected = run_plan(frame, frame.index[:6], variant=variant, random_queries=7)
    monkeypatch.setattr(plans, "_VALUES_PER_TASK", 1)
    shuffled = frame.sample(frac=1, random_state=0)
    if variant == "paper":  # Bioconductor's variant breaks ties by the order of experiments.
        shuffled = shuffled.iloc[:, ::-1]
    actual = run_plan(shuffled, frame.index[:6], variant=variant, random_queries=7)
    for name, table in expected.items():
        pd.testing.assert_frame_equal(actual[name], table)


def test_score_only_plan_matches_the_ranking():
    frame = simulate_module(4, gene_count=300)
    frame.iloc[-1, 2:] = np.nan
    frame.iloc[-1, :2] = 1, 2
    ranking = run_plan(frame, frame.index[:6], random_queries=0)["ranking"]
    scores = run_plan(frame, frame.index[:6], plans.plan_gene_scores)
    np.testing.assert_array_equal(scores, ranking.sort_values("gene")["score"])
    assert np.isnan(scores[-1])
    assert ranking["gene"].iloc[-1] == frame.index[-1]


@given(st.integers(0, 10_000), st.integers(2, 9))
def test_outsiders_agree_with_a_full_ranking_under_ties(seed, query_size):
    generator = np.random.default_rng(seed)
    values = generator.choice([-1, -0.5, 0, 0.5, 1, np.nan], (12, 40)).astype(np.float32)
    values[0, :query_size] = 1
    search = search_query(values, np.arange(query_size), "bioconductor")
    used = search.experiment_indices
    scores = pd.DataFrame(values[used] * search.profile[used, None]).mean()
    np.testing.assert_allclose(search.scores, scores.fillna(-np.inf), atol=1e-6)
    ranks = [
        stats.rankdata(-np.append(search.scores[query_size:], s))[-1]
        for s in search.scores[:query_size]
    ]
    assert search.outsider_counts[search.best_index] == np.median(ranks) - 1
    assert search.outsider_counts[search.best_index] == search.outsider_counts.min()


def test_normalisation_averages_ties_and_preserves_nan():
    values = normalise_rows(np.array([[5, np.nan, 1, 5, 9]]), "uniform")
    np.testing.assert_array_equal(values, [[0, np.nan, -0.75, 0, 0.75]])


@pytest.mark.parametrize("preparation", [None, PreparationOptions(factors=1, max_missing=0.6)])
def test_builder_drops_constant_genes_and_preserves_nan(preparation):
    frame = simulate_module(5, gene_count=50, experiment_count=30)
    frame.iloc[7] = 1.0
    dataset = NormalisedBuilder(preparation=preparation)(to_expression(frame.iloc[::-1]))
    assert dataset.attrs["dropped"] == {"g0007": "constant"}
    np.testing.assert_array_equal(dataset["normalised"].isnull().T, frame.drop("g0007").isna())


@pytest.mark.parametrize("query_size", [0, 2, 20])
def test_rejects_a_query_of_invalid_size(query_size):
    frame = simulate_module(6, gene_count=20)
    with pytest.raises(InputError, match=f"The query has {query_size} of the 20 genes"):
        run_plan(frame, frame.index[:query_size])


@pytest.mark.parametrize("variant", ["paper", "bioconductor"])
def test_rejects_a_query_with_no_usable_experiment(variant):
    frame = simulate_module(7, gene_count=20)
    frame.iloc[0, :100] = frame.iloc[1, 100:] = np.nan
    with pytest.raises(InputError, match=r"usable\. An experiment needs values for 3 of"):
        run_plan(frame, frame.index[:3], variant=variant)
