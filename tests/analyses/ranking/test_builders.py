"""The datasets of several methods are merged, so one method must not affect another's arrays."""

from itertools import combinations
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distfish
from distfish.analyses.ranking import builders
from distfish.analyses.ranking.options import BaseMethod


@pytest.fixture(scope="module")
def truth():
    return distfish.simulate(tissues=1, silent=0, genes=400, samples=40, bait=10, planted=20)


def test_adding_fishing_changes_no_direction_or_activity_correlation(truth):
    options = {"bait": truth.bait, "factors": 3, "rounds": 2}
    expected = distfish.rank(truth.tissues, method=["mean", "fusion"], **options)
    actual = distfish.rank(truth.tissues, method=["mean", "fusion", "fishing"], **options)
    assert actual.support["activity_correlation"].abs().max() <= 1
    pd.testing.assert_frame_equal(actual.support, expected.support)
    pd.testing.assert_frame_equal(actual.fusion, expected.fusion)
    ranking = actual.ranking.query("method != 'fishing'")
    np.testing.assert_array_equal(ranking["direction"], expected.ranking["direction"])


def test_arrays_that_share_a_name_between_methods_are_equal(truth, monkeypatch, tmp_path):
    datasets = []
    merge = xr.merge

    def record_merge(objects, **options):
        datasets.extend(objects)
        return merge(objects, **options)

    monkeypatch.setattr(builders.xr, "merge", record_merge)
    network = tmp_path / "edges.tsv"
    network.write_text(f"{truth.bait[0]}\t{truth.planted[0]}\t1\n")
    options = {"method": get_args(BaseMethod), "network": network, "factors": 3, "rounds": 2}
    distfish.evaluate(truth.tissues, bait=truth.bait, gene_sets=truth.planted, **options)
    assert len(datasets) > 10
    for first, second in combinations(datasets, 2):
        for name in set(first.variables) & set(second.variables):
            xr.testing.assert_equal(first[name], second[name])
