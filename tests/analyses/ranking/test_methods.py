"""Compare the ranking methods with reference implementations in SciPy or scikit-learn."""

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import average_precision_score, roc_auc_score, silhouette_score
from sklearn.neighbors import NearestNeighbors

from distfish.analyses.common import consensus
from distfish.analyses.ranking import association, control, signature, topomap
from distfish.analyses.ranking.layout import find_neighbours
from distfish.preparation.ranks import normalize_rows

BAIT = np.arange(0, 16, 2)


def simulate_modules(seed, gene_count=300, sample_count=40, loading=1.5):
    """Return a matrix in which genes 0 to 29 are one module, and genes 30 to 59 another."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(gene_count, sample_count))
    values[:60] += loading * np.repeat(rng.normal(size=(2, sample_count)), 30, axis=0)
    return values.astype("f4")


@pytest.mark.parametrize(
    ("method", "summary"), [("mean", np.mean), ("median", np.median), ("max", np.max)]
)
def test_association_summarises_spearman_correlations(method, summary):
    values = simulate_modules(0).round(1)
    expected = summary(np.abs(stats.spearmanr(values.T).statistic[:, BAIT]), axis=1)
    actual = association.score_genes(
        method, association.derive_arrays(normalize_rows(values)), BAIT
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_control_is_the_mean_squared_correlation():
    values = simulate_modules(1)
    expected = (stats.spearmanr(values.T).statistic ** 2).mean(axis=1)
    np.testing.assert_allclose(
        control.score_genes(control.derive_arrays(normalize_rows(values)), BAIT),
        expected,
        atol=1e-5,
    )


def test_signature_scores_genes_on_the_extreme_samples():
    values = simulate_modules(2)
    z = stats.zscore(values, axis=1)
    extreme_samples = [j for j in range(40) if abs(z[BAIT, j].mean()) > 2 / np.sqrt(len(BAIT))]
    assert 1 < len(extreme_samples) < 40
    expected = np.mean([z[BAIT, j].mean() * z[:, j] for j in extreme_samples], axis=0)
    np.testing.assert_allclose(
        signature.score_genes(signature.derive_arrays(values), BAIT), expected, atol=1e-5
    )


def test_signature_keeps_one_sample_if_none_is_extreme():
    arrays = {"standardised": np.array([[0.1, 0.2], [0.1, 0.4], [5.0, -1.0]])}
    np.testing.assert_allclose(signature.score_genes(arrays, np.arange(2)), [0.06, 0.12, -0.3])


def test_neighbours_match_scikit_learn_and_layout_is_as_trustworthy_as_tsne():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(22, 50)), 50, axis=0) + rng.normal(size=(1100, 50))
    rows = normalize_rows(values, "pearson")
    expected = NearestNeighbors(n_neighbors=20, metric="correlation").fit(values).kneighbors()[1]
    assert np.mean(find_neighbours(rows, 20) == expected) > 0.999
    layout = topomap.derive_arrays(values, 0)["layout"]
    tsne_layout = TSNE(random_state=0).fit_transform(rows)
    assert trustworthiness(rows, layout) > trustworthiness(rows, tsne_layout) - 0.02


def test_topomap_separates_modules_and_ranks_by_distance():
    arrays = topomap.derive_arrays(simulate_modules(3), 0)
    layout = arrays["layout"]
    scores = topomap.score_genes(arrays, BAIT)
    assert silhouette_score(layout[:60], np.repeat([0, 1], 30)) > 0.7
    assert roc_auc_score(np.arange(300) < 30, scores) > 0.97
    np.testing.assert_allclose(-scores, cdist(layout, [layout[BAIT].mean(0)])[:, 0], atol=1e-4)
    np.testing.assert_array_equal(topomap.derive_arrays(simulate_modules(3), 0)["layout"], layout)


def test_support_equals_its_formula_by_a_linear_solve():
    values = simulate_modules(4)
    z = stats.zscore(values.astype(float), axis=1)
    z -= z.mean(axis=0)
    scatter = z.T @ z
    kernel = z @ linalg.solve(scatter + 0.001 * np.trace(scatter) * np.eye(40), z.T)
    r = kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal())) - np.eye(300)
    expected = stats.zscore(np.exp(2 * r[:, BAIT]).sum(axis=1))
    np.testing.assert_allclose(
        consensus.score_genes(consensus.derive_arrays(values), BAIT), expected, atol=1e-3
    )


def test_an_unrelated_bait_gets_no_support_from_itself():
    support = consensus.score_genes(
        consensus.derive_arrays(simulate_modules(5, loading=0)), np.arange(100)
    )
    assert abs(support[:100].mean()) < 0.3


def test_weights_recover_a_module_in_one_of_54_tissues():
    tissues = [simulate_modules(seed, 2000, 100, loading=seed == 0) for seed in range(54)]
    support = np.column_stack(
        [consensus.score_genes(consensus.derive_arrays(t), BAIT) for t in tissues]
    )
    weights = consensus.compute_weights(support[BAIT].mean(axis=0))
    is_member = np.delete(np.arange(2000) < 30, BAIT)
    weighted, equal = (
        average_precision_score(is_member, np.delete(consensus.average_support(support, w), BAIT))
        for w in (weights, np.ones(54))
    )
    assert weighted > 0.8 > 0.2 > equal
