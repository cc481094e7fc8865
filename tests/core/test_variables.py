"""Datasets are built from declared variables, without copies."""

import pickle

import numpy as np
import pytest

from distfish.core.variables import (
    BASIS,
    GENE_INDICES,
    JOINT_GENE,
    MEAN,
    RESIDUALS,
    Variable,
    make_dataset,
    split_by_tissue,
)


def test_dataset_has_declared_dimensions_and_shares_memory():
    residuals = np.zeros((3, 2), np.float32)
    dataset = make_dataset({RESIDUALS: residuals, MEAN: np.ones(3)}, {}, {"factors": 0})
    assert dataset[RESIDUALS].dims == ("gene", "sample")
    assert np.shares_memory(dataset[RESIDUALS].values, residuals)
    assert dataset.attrs == {"factors": 0}


def test_dataset_rejects_a_dtype_of_another_kind():
    with pytest.raises(TypeError, match="gene_indices has dtype float64"):
        make_dataset({GENE_INDICES: np.zeros(3)}, {}, {})


def test_dataset_rejects_inconsistent_lengths():
    with pytest.raises(ValueError, match="sample"):
        make_dataset({RESIDUALS: np.zeros((3, 2)), BASIS: np.zeros((4, 1))}, {}, {})


def test_tissues_of_a_joint_dataset_have_separate_dimensions():
    arrays = {
        RESIDUALS.for_tissue(index): np.zeros((index + 1, 2)) for index in reversed(range(12))
    }
    dataset = make_dataset(arrays | {MEAN: np.zeros(20)}, {}, {})
    tissues = split_by_tissue({name: array.values for name, array in dataset.items()})
    assert [len(tissue[RESIDUALS]) for tissue in tissues] == list(range(1, 13))
    assert set(tissues[0]) == {RESIDUALS}
    assert Variable("rows", JOINT_GENE).for_tissue(3).dimensions == ("gene",)


def test_variable_survives_pickling():
    variable = pickle.loads(pickle.dumps(GENE_INDICES))
    assert (variable, variable.dimensions, variable.kind) == ("gene_indices", ("gene",), np.integer)
