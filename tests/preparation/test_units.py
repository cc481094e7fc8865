"""Recognition of units in real counts, transformed as other programs would."""

import numpy as np
import pandas as pd
import pytest

from distfish.core.errors import InputError
from distfish.preparation.units import classify_units, has_missing_as_zero, resolve_units


@pytest.fixture(scope="module")
def counts(data_directory):
    path = data_directory / "counts/lcl_pickrell.tsv.gz"
    return pd.read_csv(path, sep="\t", index_col=0).to_numpy(float)[::3]


def draw_gene_lengths(counts):
    return np.random.default_rng(0).lognormal(0.7, 0.6, (len(counts), 1))


def compute_cpm(counts):
    return 1e6 * counts / counts.sum(axis=0)


def draw_jitter(counts):
    return np.random.default_rng(0).lognormal(0, 0.05, counts.shape)


def simulate_intensities(counts):
    return np.where(counts > 5, 1e5 * compute_cpm(counts), 0).round(-2)


FORMATS = {
    "raw counts": ("counts", lambda counts: counts),
    "estimated counts": ("counts", lambda counts: counts * draw_jitter(counts)),
    "CPM": ("linear", compute_cpm),
    "FPKM": ("linear", lambda counts: compute_cpm(counts) / draw_gene_lengths(counts)),
    "rounded TPM": (
        "linear",
        lambda counts: compute_cpm(counts / draw_gene_lengths(counts)).round(),
    ),
    "intensities": ("linear", simulate_intensities),
    "proportions": ("proportions", lambda counts: compute_cpm(counts) / 1e6),
    "percentages": ("proportions", lambda counts: compute_cpm(counts) / 1e4),
    "log2(CPM + 1)": ("log", lambda counts: np.log2(compute_cpm(counts) + 1)),
    "log10(counts + 1)": ("log", lambda counts: np.log10(counts + 1)),
    "voom": ("log", lambda counts: np.log2(compute_cpm(counts + 0.5))),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_units_are_recognised(counts, format_name):
    units, transform = FORMATS[format_name]
    values = transform(counts).astype(np.float32)
    assert classify_units(values) == units
    assert has_missing_as_zero(values) == (format_name == "intensities")


@pytest.mark.parametrize(
    ("format_name", "outlier"), [("FPKM", -0.01), ("raw counts", -1), ("voom", 9999)]
)
def test_an_outlier_value_requires_explicit_units(counts, format_name, outlier):
    units, transform = FORMATS[format_name]
    values = transform(counts).astype(np.float32)
    values[7, 7] = outlier
    with pytest.raises(InputError, match=f"{outlier:g}.*units='{units}'"):
        resolve_units(values, "auto")
    assert resolve_units(values, units) == units


@pytest.mark.parametrize(("format_name", "requested"), [("FPKM", "log"), ("voom", "counts")])
def test_units_that_contradict_the_values_are_rejected(counts, format_name, requested):
    with pytest.raises(InputError, match=r"not logarithms|cannot be counts"):
        resolve_units(FORMATS[format_name][1](counts).astype(np.float32), requested)
