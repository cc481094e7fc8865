import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from distfish.analyses.evaluation.recovery import compute_curve, measure_recovery


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), max_size=60))
def test_metrics_equal_those_of_scikit_learn(genes):
    scores, is_target = map(np.array, zip(*genes, (0, True), (1, False), strict=True))
    actual = measure_recovery(scores, is_target)
    precision, recall, _ = metrics.precision_recall_curve(is_target, scores)
    assert actual["chance"] == is_target.mean()
    assert actual["auroc"] == pytest.approx(metrics.roc_auc_score(is_target, scores))
    assert actual["average_precision"] == pytest.approx(
        metrics.average_precision_score(is_target, scores)
    )
    assert actual["precision_at_25"] == pytest.approx(precision[recall >= 0.25][-1])


def test_the_curve_counts_held_out_genes_among_the_top():
    is_target = np.isin(np.arange(45), [0, 9, 10, 44])
    curve = compute_curve(-np.arange(45.0), is_target)
    assert curve["top"].tolist() == [10, 20, 30, 40]
    assert curve["found"].tolist() == [2, 3, 3, 3]
    assert curve["recall"].tolist() == [0.5, 0.75, 0.75, 0.75]


def test_tied_scores_recover_the_expected_count_in_any_gene_order():
    curve = compute_curve(np.zeros(200), np.arange(200) < 20)
    np.testing.assert_allclose(curve["found"], curve["expected"])
