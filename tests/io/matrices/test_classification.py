"""Numeric annotation is excluded from real matrices, and real samples and genes are not."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import distfish
from distfish.core.errors import InputError
from tests.io.forms import read_tissue, render_notes

PATHS_BY_UNITS = {
    "counts": "counts/lcl_pickrell.tsv.gz",
    "fpkm": "tissues/liver.txt.gz",
    "centred": "liver/GSE130970_log2cpm_centred.tsv.gz",
}
SAMPLE_COUNTS = {
    "counts/lcl_pickrell.tsv.gz": 69,
    "counts/uterus_rsem.txt.gz": 82,
    "liver/GSE130970_log2cpm_centred.tsv.gz": 75,
    "liver/GSE135251_log2cpm_centred.tsv.gz": 194,
    "reference/liver_2121.tsv.gz": 194,
    "tissues/breast.txt.gz": 89,
    "tissues/kidney.txt.gz": 72,
    "tissues/liver.txt.gz": 48,
    "tissues/salivary.txt.gz": 55,
    "tissues/thyroid.txt.gz": 53,
    "tissues/uterus.txt.gz": 82,
    "tumour/kidney_tumour.txt.gz": 60,
    "yeast/gasch2000.tsv.gz": 173,
}


@functools.cache
def load_matrix(path):
    return pd.read_csv(path, sep="\t", index_col=0).drop(columns="Entrez_Gene_Id", errors="ignore")


def load_subset(data, kind):
    if kind == "logs":
        return np.log2(load_subset(data, "fpkm") + 1).round(3)
    return load_matrix(data / PATHS_BY_UNITS[kind]).iloc[::12, :30]


def compute_statistics(frame):
    """Return columns like DESeq2's statistics, under names that are not known as annotation."""
    one, other = frame.iloc[:, ::2], frame.iloc[:, 1::2]
    change = np.log2((one.mean(axis=1).abs() + 0.5) / (other.mean(axis=1).abs() + 0.5))
    error = 0.1 + 1 / np.sqrt(frame.abs().mean(axis=1) + 1)
    p = 2 * stats.norm.sf(abs(change / error))
    columns = [frame.mean(axis=1), change, error, change / error, p, np.minimum(1, 3 * p)]
    return dict(zip(["level", "effect", "se", "wald", "raw p", "BH"], columns, strict=True))


def make_sampler(name, *parameters):
    return lambda frame: getattr(np.random.default_rng(0), name)(*parameters, len(frame))


EXTRA_COLUMNS = {
    "position": make_sampler("integers", 1, 200_000_000),
    "size": make_sampler("integers", 300, 9000),
    "chromosome number": make_sampler("integers", 1, 23),
    "GC percent": make_sampler("uniform", 35, 65),
    "q": make_sampler("uniform", 0, 1),
    "effect": make_sampler("normal", 0, 1),
    "mean of a group": lambda frame: frame.iloc[:, :12].mean(axis=1).round(3),
    "median of a group": lambda frame: frame.iloc[:, :12].median(axis=1),
    "spread of a group": lambda frame: frame.iloc[:, :15].std(axis=1),
    "spread": lambda frame: frame.std(axis=1).round(3),
    "highest": lambda frame: frame.max(axis=1),
    "detected in": lambda frame: (frame > 0).sum(axis=1),
}


def try_read_samples(frame, name):
    """Return the samples of `frame`, or None if it is rejected with an error that has `name`."""
    try:
        return list(read_tissue(frame)[0].samples)
    except InputError as error:
        assert name in str(error)  # noqa: PT017
        return None


@pytest.mark.parametrize("kind", [*PATHS_BY_UNITS, "logs"])
@pytest.mark.parametrize("name", EXTRA_COLUMNS)
def test_a_column_of_other_numbers_is_never_a_sample(data_directory, kind, name):
    if (kind, name) == ("centred", "effect"):
        pytest.skip("its numbers are those of a centred sample")
    frame = load_subset(data_directory, kind)
    actual = try_read_samples(frame.assign(**{name: EXTRA_COLUMNS[name](frame)}), name)
    assert actual in (None, list(frame))


@pytest.mark.parametrize("kind", ["counts", "fpkm", "logs"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_statistics_are_excluded_and_reported(data_directory, kind, is_transposed):
    frame = load_subset(data_directory, kind)
    mixed = pd.concat([pd.DataFrame(compute_statistics(frame)), frame], axis=1)
    tissue, _ = read_tissue(mixed.T if is_transposed else mixed, frame.index[:5])
    assert tissue.samples == tuple(frame)
    (note,) = (note for note in render_notes(tissue) if note.startswith("Excluded"))
    assert note.startswith("Excluded rows" if is_transposed else "Excluded columns")
    assert all(repr(name) in note for name in compute_statistics(frame))


def test_options_override_the_classification(data_directory):
    frame = load_subset(data_directory, "counts")
    mixed = frame.assign(**compute_statistics(frame))
    assert read_tissue(mixed, columns=["*"], merge_samples=False)[0].samples == tuple(mixed)
    assert read_tissue(mixed, columns=["NA1850?"])[0].samples == tuple(frame.filter(like="NA1850"))
    genes = read_tissue(frame, ignore_rows=["*1"])[0].genes["gene"].tolist()
    assert genes == [gene for gene in frame.index if not gene.endswith("1")]


@pytest.mark.parametrize("kind", ["counts", "fpkm", "logs"])
def test_traits_above_the_genes_are_never_genes(data_directory, kind):
    frame = load_subset(data_directory, kind)
    rng = np.random.default_rng(0)
    traits = {"age": rng.integers(20, 80, 30), "batch": rng.integers(1, 4, 30)}
    mixed = pd.concat([pd.DataFrame(traits, frame.columns).T, frame])
    try:
        assert read_tissue(mixed)[0].genes["gene"].tolist() == list(frame.index)
    except InputError as error:
        assert "'age'" in str(error)  # noqa: PT017


@pytest.mark.parametrize("batches", [1, 2])
def test_centred_and_batch_corrected_samples_are_not_excluded(data_directory, batches):
    frame = load_subset(data_directory, "logs")
    frame.columns = [f"{'abcdef'[n % 6]}{'uvwxy'[n // 6]}" for n in range(30)]
    means = frame.T.groupby(np.arange(30) % batches).transform("mean").T
    corrected = (frame - means).add((batches - 1) * frame.mean(axis=1), axis=0).round(4)
    assert read_tissue(corrected)[0].samples == tuple(frame)


def test_a_fractional_row_above_integer_counts_is_excluded(data_directory):
    frame = load_subset(data_directory, "counts")
    mixed = pd.concat([pd.DataFrame({"RIN": np.linspace(6, 9, 30)}, frame.columns).T, frame])
    assert read_tissue(mixed)[0].genes["gene"].tolist() == list(frame.index)


def test_an_outlier_and_a_duplicate_are_retained_and_reported(data_directory):
    frame = load_subset(data_directory, "fpkm")
    outlier = (
        load_matrix(data_directory / "tissues/thyroid.txt.gz")
        .iloc[:, 0]
        .reindex(frame.index)
        .fillna(0)
    )
    frame = frame.assign(**{outlier.name: outlier, "again": frame.iloc[:, 3]})
    inspection = distfish.inspect(frame, merge_samples=False)
    assert inspection.tissues["samples"].item() == 32
    assert f"Outliers, which are kept: {outlier.name!r}" in str(inspection)
    assert f"Copies, which are kept: '{frame.columns[3]} = again'" in str(inspection)


@pytest.mark.parametrize("name", SAMPLE_COUNTS)
def test_no_real_sample_or_gene_is_excluded(data_directory, name):
    tissue, _ = read_tissue(data_directory / name, merge_samples=False)
    assert len(tissue.samples) == SAMPLE_COUNTS[name]
    assert not [note for note in render_notes(tissue) if note.startswith(("Excluded", "Zeros"))]


@pytest.mark.parametrize("name", SAMPLE_COUNTS)
@pytest.mark.slow
def test_no_real_sample_is_excluded_without_a_naming_scheme(data_directory, name):
    frame = load_matrix(data_directory / name)
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklm"), 7)) for _ in frame]
    assert read_tissue(frame.set_axis(names, axis=1), merge_samples=False)[0].samples == tuple(
        names
    )


@pytest.mark.slow
def test_statistics_beside_real_counts_change_no_discovery(data_directory):
    frame = load_matrix(data_directory / PATHS_BY_UNITS["counts"])
    clean, mixed = (
        distfish.fish(table, bait="cholesterol", rounds=100).discoveries["gene"].tolist()
        for table in (frame, frame.assign(**compute_statistics(frame)))
    )
    assert len(clean) > 10
    assert mixed == clean


def test_one_negative_value_in_real_fpkm_is_rejected(data_directory):
    frame = load_matrix(data_directory / PATHS_BY_UNITS["fpkm"]).copy()
    frame.iloc[100, 5] = -0.01
    with pytest.raises(InputError, match=r"1 are negative, down to -0\.01.*units='linear'"):
        distfish.fish(frame, bait="cholesterol", rounds=100)
