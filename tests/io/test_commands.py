"""Read and export through the public functions and commands."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main
from distfish.core.errors import InputError
from distfish.store.export import write_tsv, write_workbook
from tests.io.forms import FORMS, build_input, make_frame

SPECIAL_NAMES = ["SEPT2", "1-Mar", "007", "NA", "=1+1", "@x", "http://a.b/c", "<b>é</b>"]


def make_module_frame():
    """Return a frame with a 16-gene module so weak that the captures depend on every value."""
    frame = make_frame(gene_count=120, sample_count=40)
    frame.iloc[:16] += np.outer(np.linspace(3, 0.5, 16), np.random.default_rng(1).normal(size=40))
    names = dict(zip(frame.index[-len(SPECIAL_NAMES) :], SPECIAL_NAMES, strict=True))
    return frame.round(4).rename(index=names)


FRAME = make_module_frame()
BAIT = list(FRAME.index[:8])


def run_fish(matrix, **options):
    return distfish.fish({"t": matrix}, bait=BAIT, rounds=20, force=True, factors=0, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    return directory, run_fish(FRAME, out=directory).cfr


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts(form, run, tmp_path):
    expected = run[1].set_index("gene")["captures"]
    assert expected.between(1, 19).sum() >= 5
    counts = run_fish(build_input(FRAME, form, tmp_path)).cfr.set_index("gene")["captures"]
    pd.testing.assert_series_equal(counts, expected)


def test_error_for_unmatched_bait_shows_bait_and_matrix_ids():
    with pytest.raises(InputError, match=r"'3156'.*'HMGCR'"):
        distfish.fish(FRAME, bait="3156,6713,4047", rounds=20)


def test_inspect_describes_each_tissue(data_directory):
    inspection = distfish.inspect(
        [data_directory / "counts/lcl_pickrell.tsv.gz", data_directory / "formats/Dunham2002.pcl"]
    )
    lcl, yeast = inspection.tissues.to_dict("records")
    assert (lcl["genes"], lcl["samples"], lcl["missing"]) == (38415, 69, 0)
    assert (lcl["ids"], lcl["units"], lcl["status"]) == ("Ensembl ids", "counts", "ready")
    blanks = pd.read_csv(data_directory / "formats/Dunham2002.pcl", sep="\t").iloc[1:, 3:].isna()
    assert (yeast["status"], yeast["missing"]) == ("skipped", blanks.sum().sum())
    assert "Bait cholesterol: 20 of 21 genes in lcl_pickrell. Absent:" in str(inspection)
    assert "GWEIGHT" in str(inspection)


def test_inspect_command_prints_orientation_and_errors(tmp_path):
    path = str(build_input(FRAME, "samples_in_rows.csv", tmp_path))
    result = CliRunner().invoke(main, ["inspect", path, "--bait", "LSS,MVD,SQLE,NOPE"])
    assert result.exit_code == 0
    assert "samples-in-rows" in result.stdout
    assert "3 of 4 genes in samples_in_rows. Absent: 'NOPE'." in result.stdout

    (tmp_path / "empty.tsv").touch()
    result = CliRunner().invoke(main, ["inspect", str(tmp_path)])
    assert result.exit_code == 1
    assert "empty.tsv: it holds no table" in result.stdout


def test_export_writes_workbook_and_tsv(run, tmp_path):
    directory, cfr = run
    for name in ("all.xlsx", "new/cfr.tsv.gz"):
        result = CliRunner().invoke(main, ["export", str(directory), "--out", str(tmp_path / name)])
        assert result.exit_code == 0, result.output
    sheets = pd.read_excel(tmp_path / "all.xlsx", None, dtype=object, keep_default_na=False)
    assert {"cfr", "tissues"} <= set(sheets)
    assert sheets["cfr"]["gene"].tolist() == cfr["gene"].tolist()
    text = pd.read_csv(tmp_path / "new/cfr.tsv.gz", sep="\t")
    assert (
        text["captures"].tolist() == sheets["cfr"]["captures"].tolist() == cfr["captures"].tolist()
    )
    with pytest.raises(InputError, match=r"no table 'genes'.*cfr"):
        distfish.export(directory, tmp_path / "a.tsv", table="genes")
    with pytest.raises(InputError, match="end it in"):
        distfish.export(directory, tmp_path / "a.pdf")


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame(
        {"gene": pd.Categorical(SPECIAL_NAMES), "r": -0.5, "p": np.nan, "hit": True}
    )
    write_workbook({"cfr": table}, tmp_path / "t.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "t.xlsx")["cfr"].rows
    assert [[cell.value for cell in row] for row in rows] == [
        [n, -0.5, None, True] for n in SPECIAL_NAMES
    ]
    assert {(row[0].data_type, row[0].hyperlink) for row in rows} == {("s", None)}

    write_tsv(table, tmp_path / "t.tsv")
    _, *lines = csv.reader((tmp_path / "t.tsv").read_text().splitlines(), delimiter="\t")
    escaped = [f"'{name}" if name in ("=1+1", "@x") else name for name in SPECIAL_NAMES]
    assert [line[:2] for line in lines] == [[name, "-0.5"] for name in escaped]
    assert table["gene"].tolist() == SPECIAL_NAMES


def test_a_table_too_long_for_excel_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"as \.tsv"):
        write_workbook({"cfr": pd.DataFrame({"n": range(1_048_576)})}, tmp_path / "t.xlsx")
    assert not (tmp_path / "t.xlsx").exists()
