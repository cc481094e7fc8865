"""Runs and atlases in every released format can be read completely.

The directories beside this file are frozen. Never regenerate one: add a directory for a new format.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import distfish
from distfish.core.diagnostics import read_diagnostics

FORMATS_DIRECTORY = Path(__file__).parent


def copy_run(name, tmp_path):
    """Return the path of a writable copy, in `tmp_path`, of the frozen run `name`."""
    return shutil.copytree(FORMATS_DIRECTORY / name, tmp_path / "run")


def get_table_shapes(results):
    return {name: results.table(name).shape for name in results.tables}


def test_version_1_is_fully_readable(tmp_path):
    """The run is `fish` with stability and iteration, on two simulated tissues of 200 genes."""
    results = distfish.open_results(copy_run("version_1", tmp_path))
    assert get_table_shapes(results) == {
        "bait": (20, 6),
        "bait_correlations": (200, 5),
        "cfr": (190, 14),
        "embedding": (116, 8),
        "iterations": (8, 7),
        "stability": (760, 6),
        "stability_genes": (18, 9),
        "stability_summary": (4, 9),
        "tissues": (2, 29),
    }
    assert results.tissues["status"].tolist() == ["unfishable", "fished"]
    assert results.to_xarray()["captures"].sum() == 444
    assert "tissue_1" in Path(distfish.report(results)).read_text()


def test_version_1_can_be_enriched_and_exported_but_not_continued(tmp_path, truth):
    run = copy_run("version_1", tmp_path)
    (run / "plots").mkdir()
    genes = distfish.open_results(run).table("cfr", tissue="tissue_1")["gene"].tolist()
    for name in ("first", "second"):
        results = distfish.enrich(run, gene_sets={name: genes[:20]}, top=20)
        assert results.enrichment[["gene_set", "overlap"]].to_numpy().tolist() == [[name, 20]]
    assert "hypergeometric" in Path(distfish.report(run)).read_text()
    distfish.export(run, tmp_path / "all.xlsx")
    assert len(results.tables) == len(pd.ExcelFile(tmp_path / "all.xlsx").sheet_names) == 11
    with pytest.raises(distfish.StoreError, match="read but not continued"):
        distfish.fish(truth.tissues, bait=truth.bait, out=run)
    assert len(distfish.open_results(run).cfr) == 190


def test_version_2_is_fully_readable(tmp_path):
    """The run is of the same kind as that of version 1, with enrichment tables."""
    results = distfish.open_results(copy_run("version_2", tmp_path))
    assert get_table_shapes(results) == {
        "bait": (20, 7),
        "bait_correlations": (200, 5),
        "cfr": (190, 17),
        "embedding": (116, 8),
        "enrichment": (1, 14),
        "enrichment_clusters": (1, 6),
        "iterations": (10, 8),
        "patterns": (10, 6),
        "stability": (760, 6),
        "stability_genes": (20, 10),
        "stability_summary": (4, 9),
        "tissues": (2, 32),
    }
    assert results.to_xarray()["captures"].sum() == 225
    assert "hypergeometric" in Path(distfish.report(results)).read_text()


def test_version_3_is_fully_readable(tmp_path):
    """The run is a pooled `fish` of two bait sets, of which one is fishable only as a core."""
    results = distfish.open_results(copy_run("version_3", tmp_path))
    assert get_table_shapes(results) == {
        "bait": (76, 7),
        "bait_correlations": (256, 5),
        "bait_sets": (2, 17),
        "cfr": (768, 17),
        "embedding": (188, 8),
        "known": (60, 9),
        "overview": (6, 9),
        "patterns": (20, 6),
        "pooled": (384, 20),
        "pooled_bait": (38, 7),
        "pooled_support": (40, 6),
        "pooled_weights": (4, 3),
        "subsets": (16, 10),
        "tissues": (4, 39),
    }
    assert results.tissues["status"].tolist() == ["core", "core", "fished", "fished"]
    assert results.pooled["captures"].sum() == 435
    assert "tissue_1" in Path(distfish.report(results)).read_text()


def test_version_4_is_fully_readable(tmp_path):
    """The run is a pooled `fish` of two bait sets, on three simulated tissues of 120 genes."""
    results = distfish.open_results(copy_run("version_4", tmp_path))
    assert results.run["format_version"] == 4
    assert get_table_shapes(results) == {
        "bait": (32, 7),
        "bait_correlations": (256, 5),
        "bait_sets": (2, 17),
        "cfr": (224, 17),
        "embedding": (184, 8),
        "overview": (8, 9),
        "patterns": (16, 6),
        "pooled": (225, 20),
        "pooled_bait": (16, 7),
        "pooled_support": (34, 6),
        "pooled_weights": (4, 3),
        "tissues": (6, 39),
    }
    assert results.tissues["status"].tolist() == ["fished", "unfishable", "skipped"] * 2
    assert results.pooled["captures"].sum() == 1846
    assert "tissue_3" in results.summary()
    assert "tissue_1" in Path(distfish.report(results)).read_text()


@pytest.mark.parametrize(
    ("tissue", "column", "expected_codes", "expected_value"),
    [
        ("tissue_1", "notes", ["samples_merged"], "41"),
        ("tissue_2", "reason", ["no_cluster", "no_core", "probe_advice"], "0.21"),
        ("tissue_3", "reason", ["too_few_samples"], "10"),
    ],
)
def test_version_4_diagnostics_render_with_the_current_templates(
    tissue, column, expected_codes, expected_value
):
    """Codes and parameter names are stored, so renaming one in a template breaks stored runs."""
    results = distfish.open_results(FORMATS_DIRECTORY / "version_4")
    columns = [column, f"{column}_json"]
    (row,) = results.table("tissues", bait_set="first", tissue=tissue, columns=columns).itertuples()
    diagnostics = read_diagnostics(row, column)
    assert [diagnostic.code for diagnostic in diagnostics] == expected_codes
    assert expected_value in " ".join(diagnostic.render() for diagnostic in diagnostics)


@pytest.mark.parametrize("name", ["version_1", "version_2", "version_2_core", "version_3"])
def test_migrated_columns_can_be_selected(name):
    results = distfish.open_results(FORMATS_DIRECTORY / name)
    rows = results.table("tissues", tissue="tissue_1", columns=["modality", "merged_samples"])
    assert rows[["modality", "merged_samples"]].drop_duplicates().values.tolist() == [["bulk", 0]]


def test_atlas_1_opens_with_a_modality():
    dataset = xr.open_dataset(FORMATS_DIRECTORY / "atlas_1", group="tissue_1")
    assert (dataset.attrs["modality"], dataset.sizes["sample"]) == ("bulk", 24)


def test_atlas_2_is_fully_readable(tmp_path, caplog):
    """The atlas has one bulk tissue of 60 genes, in which a duplicated sample was merged."""
    atlas = shutil.copytree(FORMATS_DIRECTORY / "atlas_2", tmp_path / "atlas")
    assert json.loads((atlas / "_atlas.json").read_text())["format_version"] == 2
    dataset = xr.open_dataset(atlas, group="tissue_1").load()
    assert dataset.attrs["modality"] == "bulk"
    assert (dataset.sizes["gene"], dataset.sizes["sample"]) == (60, 24)
    bait = dataset["gene"].values[:5].tolist()
    results = distfish.rank(atlas, bait=bait, support=False)
    assert results.tissues[["samples", "merged_samples"]].values.tolist() == [[24, 1]]
    # The atlas stores the names of the merged samples. They are logged, but not stored in a run.
    assert "copy + tissue_1_S1" in caplog.text
    assert "tissue_1_S1" not in results.tissues["notes"].item()


def test_a_newer_format_is_rejected(tmp_path):
    manifest = json.loads((FORMATS_DIRECTORY / "version_1/_run.json").read_text())
    manifest["format_version"] = 5
    (tmp_path / "_run.json").write_text(json.dumps(manifest))
    with pytest.raises(distfish.StoreError, match="newer distfish"):
        distfish.open_results(tmp_path)
