"""An atlas replaces its source files, accepts new tissues, and survives interrupted writes."""

import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import distfish
from distfish import InputError, StoreError
from distfish.cli import main
from distfish.preparation import expression
from distfish.store.directory import StorageDirectory
from tests.support import assert_tables_equal

RELEASED_ATLAS = Path(__file__).parent.parent / "formats/atlas_1"


@pytest.fixture(scope="module")
def atlas(tissue_files, tmp_path_factory):
    """An atlas prepared from copies of the files, which are then deleted."""
    directory = tmp_path_factory.mktemp("atlas")
    sources = shutil.copytree(tissue_files[0], directory / "sources")
    result = CliRunner().invoke(main, ["prepare", str(sources), "--out", str(directory / "atlas")])
    assert result.stdout.count("prepared") == 3, result.output
    shutil.rmtree(sources)
    return directory / "atlas"


@pytest.fixture
def disable_preparation(monkeypatch):
    """A function after whose call any preparation of a bulk tissue fails."""
    return lambda: monkeypatch.setattr(expression, "prepare", None)


def test_counts_equal_those_from_the_source_files(atlas, tissue_files, engine, disable_preparation):
    options = {"bait": tissue_files[1], "rounds": 20}
    expected = distfish.fish(tissue_files[0], **options)
    disable_preparation()
    assert_tables_equal(distfish.fish(atlas, engine=engine, **options), expected, expected.tables)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (distfish.rank, {}),
        (distfish.rank, {"method": ["consensus", "mean", "recommender"]}),
        (distfish.recommend, {"random_queries": 2}),
    ],
)
def test_every_analysis_accepts_an_atlas(
    atlas, tissue_files, disable_preparation, function, options
):
    expected = function(tissue_files[0], bait=tissue_files[1], **options)
    disable_preparation()
    assert_tables_equal(function(atlas, bait=tissue_files[1], **options), expected, expected.tables)


def test_atlas_opens_with_xarray(truth, tmp_path):
    tissues = {"a": truth.tissues["tissue_1"][5:], "b/c": truth.tissues["tissue_2"][:-7]}
    distfish.prepare(tissues, out=tmp_path, factors=0)
    expected = pd.concat([t.sub(t.mean(axis=1), axis=0) for t in tissues.values()], axis=1)
    with xr.open_dataset(tmp_path) as dataset:
        assert dataset["tissue"].to_series().value_counts().to_dict() == {"a": 120, "b/c": 90}
        block = dataset["residuals"][[0, -1], 118:122].to_pandas()
        np.testing.assert_allclose(block, expected.loc[block.index, block.columns], atol=1e-5)
        actual = dataset["residuals"].to_pandas().loc[expected.index, expected.columns]
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    tissue = xr.open_dataset(tmp_path, group="b/c")
    assert (tissue["residuals"].shape, tissue.attrs["factors"]) == ((2993, 90), 0)


def test_atlas_is_memory_mapped_and_private(atlas):
    with distfish.Session(atlas) as session:
        base = session.prepared("tissue_1").values
    while isinstance(base, np.ndarray) and not isinstance(base, np.memmap):
        base = base.base
    assert isinstance(base, np.memmap)
    assert stat.S_IMODE(atlas.stat().st_mode) == 0o700


@pytest.mark.parametrize("uri_template", ["{}/atlas", "memory://{}"])
def test_added_tissues_use_the_stored_preparation(truth, tmp_path, uri_template):
    output_uri = uri_template.format(tmp_path)
    for options, name in zip([{"factors": 2}, {}, {}], truth.tissues, strict=True):
        distfish.prepare({name: truth.tissues[name]}, out=output_uri, **options)
    expected = distfish.fish(truth.tissues, bait=truth.bait, rounds=5, factors=2)
    results = distfish.fish(output_uri, bait=truth.bait, rounds=5)
    assert_tables_equal(results, expected, ("cfr", "tissues"))
    assert results.run["parameters"] == expected.run["parameters"]
    with pytest.raises(StoreError, match="another tissue named 'tissue_1'"):
        distfish.prepare({"tissue_1": truth.tissues["tissue_2"]}, out=output_uri)
    with pytest.raises(InputError, match="`factors` as 2, not 3"):
        distfish.prepare({"new": truth.tissues["tissue_2"]}, out=output_uri, factors=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": 0}, "prepared with `factors` as 'auto', not 0"),
        ({"preset": "paper"}, "prepared with `factor_model` as 'pca', not 'peer'"),
        ({"covariates": "age"}, r"read with `covariates` as \[\], not \['age'\]"),
        ({"tissues": "lung"}, "no tissue 'lung' among 'silent_3'"),
    ],
)
def test_options_that_contradict_the_atlas_are_rejected(atlas, truth, options, message):
    with pytest.raises(InputError, match=message):
        distfish.rank(atlas, bait=truth.bait, **options)


def test_atlas_combines_with_other_inputs_and_tissue_selection(atlas, truth):
    inputs = [atlas, {"new": truth.tissues["tissue_1"]}]
    results = distfish.rank(inputs, bait=truth.bait, tissues=["tissue_2", "new"], factors="auto")
    assert results.tissues["tissue"].tolist() == ["new", "tissue_2"]
    assert distfish.inspect(atlas).tissues["samples"].tolist() == [120, 120, 90]


@pytest.mark.parametrize("write_count", [0, 1, 3, 4, 8, 14, 20])
def test_prepare_resumes_after_an_interrupt_at_any_write(truth, tmp_path, monkeypatch, write_count):
    tissues = {name: table[:300] for name, table in truth.tissues.items() if name != "silent_3"}
    bait = list(tissues["tissue_1"].index[:9])
    remaining_writes = iter(range(write_count))
    write = StorageDirectory.write

    def write_or_interrupt(directory, name, content):
        if next(remaining_writes, None) is None:
            (tmp_path / "_scratch-cut").write_bytes(content[:9])
            raise KeyboardInterrupt
        write(directory, name, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(StorageDirectory, "write", write_or_interrupt)
        distfish.prepare(tissues, out=tmp_path)
    assert distfish.prepare(tissues, out=tmp_path)["status"].tolist() == ["prepared"] * 2
    assert not list(tmp_path.glob("_scratch*"))
    assert_tables_equal(
        distfish.rank(tmp_path, bait=bait), distfish.rank(tissues, bait=bait), ["ranking"]
    )


def test_corrupt_files_are_reported_and_repaired(atlas, tissue_files, tmp_path):
    copy = shutil.copytree(atlas, tmp_path / "copy")
    expected = distfish.rank(atlas, bait=tissue_files[1])
    next(copy.glob("arrays/*/*/residuals.npy")).write_bytes(b"cut")
    assert_tables_equal(distfish.rank(copy, bait=tissue_files[1]), expected, ["ranking"])
    next(copy.glob("arrays/*/values.npy")).write_bytes(b"cut")
    (reason,) = distfish.rank(copy, bait=tissue_files[1]).failed["reason"]
    assert "values.npy is missing or damaged" in reason
    (copy / "tissues/README").write_text("mine")
    distfish.prepare(tissue_files[0], out=copy)
    assert_tables_equal(distfish.rank(copy, bait=tissue_files[1]), expected, ["ranking"])
    assert (copy / "tissues/README").exists()


def test_directory_with_unrelated_files_is_not_modified(truth, tmp_path):
    (tmp_path / "thesis.docx").write_text("mine")
    with pytest.raises(StoreError, match="something other than an atlas"):
        distfish.prepare(truth.tissues, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.docx"]


def test_cache_stores_each_preparation(tissue_files, tmp_path, disable_preparation):
    options = {"bait": tissue_files[1], "rounds": 5, "cache": tmp_path}
    first_results = [
        distfish.fish(tissue_files[0], factors=factors, **options) for factors in (2, "auto")
    ]
    disable_preparation()
    for factors, expected in zip((2, "auto"), first_results, strict=True):
        assert_tables_equal(distfish.fish(tissue_files[0], factors=factors, **options), expected)


def test_a_released_atlas_opens():
    """Never regenerate that directory. It has two simulated tissues of 200 genes."""
    assert dict(xr.open_dataset(RELEASED_ATLAS).sizes) == {"gene": 200, "sample": 48}
    bait = distfish.simulate(genes=200, bait=10, planted=10, modules=0).bait
    assert distfish.rank(RELEASED_ATLAS, bait=bait).bait_sets["coherent"].item()
