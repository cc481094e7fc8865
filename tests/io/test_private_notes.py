"""A run stores no sample or donor id in its text, and the log and `inspect` still give them."""

import json
import logging

import numpy as np
import pandas as pd
import pytest

import distfish
from distfish.core.diagnostics import deserialize_diagnostics
from distfish.pipeline.status import add_error

SECRET = "Pat1ent"


def get_stored_text(results):
    return " ".join(results.tissues.filter(regex="^(notes|reason)").to_numpy().ravel())


@pytest.fixture(scope="module")
def matrix(truth):
    """A tissue with a copy of a sample, an empty sample and a text column."""
    values = truth.tissues["tissue_1"].iloc[:, :40]
    values = values.set_axis([f"{SECRET}{index}" for index in range(40)], axis=1)
    return values.assign(
        **{f"{SECRET}40": values.iloc[:, 0], f"{SECRET}41": np.nan, f"{SECRET}_remark": "text"}
    )


def test_notes_and_reasons_name_no_sample(matrix, truth, tmp_path, caplog):
    matrix.to_csv(tmp_path / "good.csv")
    matrix.rename(columns={f"{SECRET}2": f"{SECRET}3"}).to_csv(tmp_path / "broken.csv")
    table = pd.DataFrame({"id": matrix.columns[:-1], "donor": matrix.columns[:-1], "tissue": "a"})
    table.loc[5, "donor"], table.loc[7, "tissue"] = f"{SECRET}6".upper(), ""
    options = {"samples": table.drop(9), "sample_column": "id", "donor_column": "donor"}
    with caplog.at_level(logging.INFO, "distfish"):
        results = distfish.probe(tmp_path, bait=truth.bait, **options)
    text = get_stored_text(results)
    assert SECRET.lower() not in text.lower()
    assert "leaves 37 independent samples of 39." in text
    assert results.failed["tissue"].tolist() == ["broken"]
    for output in (caplog.text, str(distfish.inspect(tmp_path, truth.bait, **options))):
        assert all(f"{SECRET}{index}'" in output for index in (3, 7, 9, 40, 41))


@pytest.mark.parametrize("is_legacy", [False, True])
def test_an_atlas_passes_no_name_to_a_run(matrix, truth, tmp_path, is_legacy):
    distfish.prepare(matrix, bait=truth.bait, out=tmp_path)
    if is_legacy:
        (path,) = (tmp_path / "tissues").iterdir()
        manifest = json.loads(path.read_text())
        diagnostics = deserialize_diagnostics(manifest.pop("diagnostics"))
        manifest["notes"] = [diagnostic.render() for diagnostic in diagnostics]
        del manifest["modality"], manifest["cells"], manifest["arrays"]
        path.write_text(json.dumps(manifest))
    text = get_stored_text(distfish.probe(tmp_path, bait=truth.bait))
    assert SECRET not in text
    assert "leaves 40 independent samples of 41." in text
    assert f"{SECRET}0 + {SECRET}40" in str(distfish.inspect(tmp_path, truth.bait))


def test_repeated_barcodes_are_not_named():
    cells, bait, _ = distfish.simulate_cells(cells=120, genes=1000, types=1, donors=1)
    with pytest.warns(UserWarning, match="not unique"):
        cells = cells[[0, *range(120)]].copy()
    cells.obs.index = SECRET + cells.obs.index
    text = get_stored_text(distfish.probe(cells, bait=bait))
    assert "Barcodes repeat" in text
    assert SECRET not in text


def test_an_unexpected_error_is_logged_and_not_stored(caplog):
    row = add_error({"tissues": {}}, KeyError(SECRET))["tissues"]
    assert row["reason"].startswith("KeyError.")
    assert SECRET not in row["reason"]
    assert SECRET in caplog.text
