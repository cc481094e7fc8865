"""Every form of a matrix reads as the plain frame, or is rejected with the cause."""

import datetime
import gzip
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from distfish.core.errors import InputError
from distfish.io.matrices import delimited, grid
from tests.io.forms import (
    FORMS,
    OBJECT_FORMS,
    TEXT_FORMS,
    assert_reads_as,
    build_input,
    make_frame,
    read_all_tissues,
    read_tissue,
    render_notes,
    to_gct,
    to_geo,
    to_tsv,
)


@pytest.fixture
def write_file(tmp_path):
    def write(text, name="m.tsv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_plain_frame(form, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_SIZE", 1000)
    monkeypatch.setattr(grid, "BLOCK_VALUES", 500)
    frame = make_frame(gene_count=300).rename(index={"G1": "NA", "G2": "nan", "G3": "007"})
    frame.iloc[[2, 250], [1, -1]] = np.nan
    tissue, array = read_tissue(build_input(frame, form, tmp_path))
    assert_reads_as(array, frame)
    assert tissue.fingerprint == read_tissue(frame)[0].fingerprint


@pytest.mark.parametrize("form", ["plain.tsv", "r_spaces.txt", "trailing.tsv", "semicolon.csv"])
def test_regular_files_are_not_read_cell_by_cell(form, tmp_path, monkeypatch):
    monkeypatch.delattr(delimited, "parse_cells")
    frame = make_frame()
    frame.iloc[3, [0, -1]] = np.nan
    assert_reads_as(read_tissue(build_input(frame, form, tmp_path))[1], frame)


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_orientation_follows_the_bait_and_not_the_shape(shape):
    frame = make_frame(*shape)
    for source, orientation in [(frame, "genes-in-rows"), (frame.T, "samples-in-rows")]:
        tissue, array = read_tissue(source)
        assert_reads_as(array, frame)
        assert tissue.provenance.orientation == orientation


def test_a_sample_named_like_a_gene_does_not_transpose_the_matrix():
    frame = make_frame().rename(columns={"s0": "WT1"})
    assert_reads_as(read_tissue(frame, known_genes=["WT1", *frame.index[:4]])[1], frame)


def test_bait_on_both_axes_requires_the_orientation_option():
    frame = make_frame().rename(columns={"s0": "SQLE", "s1": "LSS"})
    with pytest.raises(InputError, match="`orientation"):
        read_tissue(frame)
    assert_reads_as(read_tissue(frame, orientation="genes-in-rows")[1], frame)
    assert_reads_as(read_tissue(frame, orientation="samples-in-rows")[1], frame.T)


@pytest.mark.parametrize("cell", ["high", "inf", "-Inf", "1e99", "#DIV/0!", "1.2.3"])
@pytest.mark.parametrize("position", [("HMGCR", "s0"), ("G290", "s5")])
@pytest.mark.parametrize("form", ["plain.tsv", "frame"])
def test_error_for_text_or_infinity_names_file_gene_and_sample(cell, position, form, tmp_path):
    frame = make_frame(gene_count=300).astype(object)
    frame.loc[position] = cell
    source = "tissue" if form == "frame" else form
    with pytest.raises(
        InputError, match=f"{source}: '{position[0]}' has '{cell}' in column '{position[1]}'"
    ):
        read_tissue(build_input(frame, form, tmp_path))


def test_a_column_of_words_among_the_values_must_be_ignored_by_name(write_file):
    frame = make_frame()
    path = write_file(to_tsv(frame.assign(s2="failed")))
    with pytest.raises(InputError, match="`ignore_columns`"):
        read_tissue(path)
    assert_reads_as(read_tissue(path, ignore_columns="s2")[1], frame.drop(columns="s2"))


def test_an_ambiguous_comma_requires_the_decimal_option(write_file):
    path = write_file("gene\ta\tb\nLSS\t1,234\t5\nMVD\t7\t12,500\n")
    with pytest.raises(InputError, match="`decimal="):
        read_tissue(path)
    assert read_tissue(path, decimal="point")[1].values.tolist() == [[1234, 5], [7, 12500]]
    assert read_tissue(path, decimal="comma")[1].values[1].tolist() == [7, 12.5]
    assert read_tissue(write_file("gene\ta\tb\nLSS\t1,234\t5.5\n"))[1].values.tolist() == [
        [1234, 5.5]
    ]


def test_a_long_row_next_to_a_short_row_is_rejected(write_file):
    lines = to_tsv(make_frame()).splitlines()
    lines[3] += "\t1"
    lines[4] = lines[4].rpartition("\t")[0]
    with pytest.raises(InputError, match="'LSS' has 8 cells, but the header has 7"):
        read_tissue(write_file("\n".join(lines)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.tsv", "", "no table"),
        ("m.tsv", "gene\ta\tb\n", "no rows"),
        ("m.tsv", to_tsv(make_frame())[:-20], "truncated"),
        ("m.gct", to_gct(make_frame()).rpartition("\nG7")[0][:-2], "truncated"),
        ("m.txt", to_geo(make_frame()).rpartition("!")[0], "truncated"),
        ("m.tsv.gz", gzip.compress(to_tsv(make_frame()).encode())[:-12], "cannot be read"),
        ("m.tsv", gzip.compress(to_tsv(make_frame()).encode(), mtime=0), "extension of its format"),
        ("m.tsv", to_tsv(make_frame(), header=False), "Add a header"),
        ("m.tsv", to_tsv(make_frame(), index=False), "rows have no names"),
        (
            "m.tsv",
            to_tsv(make_frame().rename(columns={"s1": "s0"})),
            "several samples are named 's0'",
        ),
        ("m.tsv", to_tsv(make_frame().rename(columns={"s1": ""})), "no name"),
        ("m.tsv", to_tsv(make_frame()).replace("\ts1", ""), "one name short"),
        ("m.gct", to_gct(make_frame()).replace("\ts1", ""), "8 cells, but the header has 7"),
        ("m.tsv", "a\tb\tgene\n1\t2\tLSS\n", "`id_column`"),
        *((f"m.{kind}", "text", "cannot be read") for kind in ["xlsx", "h5ad", "pq", "rds", "nc"]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_error_for_a_malformed_file_names_file_and_cause(write_file, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_tissue(write_file(content, name))


@pytest.mark.parametrize("form", ["plain.tsv", "r_tabs.txt", "m.xlsx", "indexed.parquet"])
def test_numeric_names_stay_text(form, tmp_path):
    frame = (
        make_frame(4, 4)
        .set_axis(["01", "1", "1e3", "3156"])
        .set_axis(["01", "02", "3", "4"], axis=1)
    )
    assert_reads_as(read_tissue(build_input(frame.rename_axis("gene"), form, tmp_path))[1], frame)


def test_parquet_keeps_evenly_spaced_ids_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("distfish.io.formats.BLOCK_VALUES", 1)
    frame = make_frame(gene_count=1500).set_axis(pd.RangeIndex(10, 3010, 2))
    frame.to_parquet(tmp_path / "m.parquet")
    assert_reads_as(read_tissue(tmp_path / "m.parquet")[1], frame.rename(index=str))


def test_dates_as_gene_names_are_preserved_and_reported(tmp_path):
    for form, date, name in [
        ("plain.tsv", "1-Mar", "1-Mar"),
        ("m.xlsx", datetime.date(2020, 9, 2), "2020-09-02"),
    ]:
        tissue, array = read_tissue(
            build_input(make_frame().rename(index={"G0": date}), form, tmp_path)
        )
        assert array["gene"].values[4] == name
        assert any("dates" in note and name in note for note in render_notes(tissue))


def test_duplicate_ids_resolve_to_the_highest_mean_in_any_order():
    rows = [[1, 2, 3, 4], [9, 1, 1, 1], [1, 1, 1, 9], [np.nan] * 4, [5, 6, 7, 8]]
    frame = pd.DataFrame(rows, ["LSS"] * 4 + ["MVD"], list("abcd"))
    (tissue, forward), (_, backward) = read_tissue(frame), read_tissue(frame[::-1])
    assert forward.sel(gene="LSS").mean() == 3
    xr.testing.assert_identical(forward, backward.sortby("gene"))
    assert any("'LSS'" in note and "highest mean" in note for note in render_notes(tissue))


def test_summary_rows_are_not_genes(write_file):
    frame = make_frame()
    tissue, array = read_tissue(write_file(to_tsv(frame) + "__no_feature" + "\t9" * 6 + "\n"))
    assert_reads_as(array, frame)
    assert "Rows that are not genes: '__no_feature'." in render_notes(tissue)


def test_sheets_are_tissues(tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Made in 2019"]}).to_excel(book, sheet_name="Read me")
        make_frame(seed=1).to_excel(book, sheet_name="liver")
        make_frame(seed=2).to_excel(book, sheet_name="lung")
    assert list(read_all_tissues(path)) == ["liver", "lung"]
    assert_reads_as(read_tissue(path, sheet="lung")[1], make_frame(seed=2))
    with pytest.raises(InputError, match="liver, lung"):
        read_tissue(path, sheet="skin")


def test_xarray_holds_tissues_as_variables_or_as_a_dimension():
    frames = {"a": make_frame(seed=1), "b": make_frame(seed=2).add_prefix("b")}
    arrays = {name: OBJECT_FORMS["array"](frame) for name, frame in frames.items()}
    dataset = xr.Dataset(dict(zip(arrays, xr.align(*arrays.values(), join="outer"), strict=True)))
    for source in (dataset, dataset.to_dataarray("tissue")):
        for name, frame in frames.items():
            assert_reads_as(read_all_tissues(source)[name][1], frame)
    assert_reads_as(read_tissue(dataset, layer="b")[1], frames["b"])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R to write its own files")
def test_matrices_saved_by_r_are_read(tmp_path):
    frame = make_frame()
    frame.iloc[1, 2] = np.nan
    build_input(frame, "plain.tsv", tmp_path)
    script = """m <- as.matrix(read.delim("plain.tsv", row.names = 1)); saveRDS(m, "m.rds")
        expr <- list(Liver = t(m), Lung = t(-m)); seed <- 1; save(expr, seed, file = "all.RData")
        m <- round(m); storage.mode(m) <- "integer"; saveRDS(m, "counts.rds")
        saveRDS(unname(m), "bare.rds")"""
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True)
    assert_reads_as(read_tissue(tmp_path / "m.rds")[1], frame)
    assert_reads_as(read_tissue(tmp_path / "counts.rds")[1], frame.round())
    tissues = read_all_tissues(tmp_path / "all.RData")
    assert_reads_as(tissues["Liver"][1], frame)
    assert_reads_as(tissues["Lung"][1], -frame)
    with pytest.raises(InputError, match="row and column names"):
        read_tissue(tmp_path / "bare.rds")


@pytest.mark.parametrize(
    ("module", "name", "extra"),
    [
        ("python_calamine", "m.xlsx", "excel"),
        ("anndata", "m.h5ad", "anndata"),
        ("h5netcdf", "m.nc", "netcdf"),
        ("rdata", "m.rds", "r"),
    ],
)
def test_error_for_a_missing_extra_gives_the_install_command(
    module, name, extra, write_file, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        read_tissue(write_file("", name))


def test_error_for_a_missing_file_system_gives_the_install_command(monkeypatch):
    def raise_import_error(uri):
        raise ImportError

    monkeypatch.setattr("fsspec.url_to_fs", raise_import_error)
    for uri, extra in [("s3://bucket/m.tsv", "s3"), ("gs://bucket/m.tsv", "gcs")]:
        with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
            read_tissue(uri)


@pytest.mark.parametrize(
    ("limit", "word"),
    [
        ("distfish.io.matrices.split.MAX_GENES", "genes"),
        ("distfish.io.matrices.split.MAX_SAMPLES", "samples"),
        ("distfish.io.reader.MAX_TISSUE_SAMPLES", "samples"),
    ],
)
def test_a_matrix_above_a_size_limit_is_rejected(limit, word, monkeypatch, write_file):
    monkeypatch.setattr(limit, 5)
    with pytest.raises(InputError, match=f"{word}.*limit"):
        read_tissue(write_file(TEXT_FORMS["plain.tsv"](make_frame())))
