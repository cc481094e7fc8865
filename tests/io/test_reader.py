"""Read several inputs, with sample tables, id maps and the cache."""

import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pandas as pd
import pytest

from distfish.atlas.opening import open_tissues
from distfish.core.errors import InputError
from distfish.io import formats
from distfish.io.matrices import delimited
from distfish.options.reading import ReadOptions
from tests.io.forms import (
    BAIT,
    assert_reads_as,
    build_input,
    make_frame,
    read_all_tissues,
    read_tissue,
    render_notes,
    to_tsv,
)

FRAME = make_frame(sample_count=10)
TABLE = pd.DataFrame(
    {
        "id": FRAME.columns,
        "organ": ["01", "../é <b>"] * 5,
        "age": [30.5, 41, 52, None, 33, 44, 55, 66, 37, 48],
        "sex": list("MFFMMFFMMF"),
    }
)


def open_matrix(matrix, **options):
    return open_tissues(matrix, ReadOptions(**{"min_samples": 4} | options), BAIT)


@pytest.mark.parametrize("form", ["plain.tsv", "samples_in_rows.csv", "frame"])
def test_a_sample_table_splits_and_gives_covariates(form, tmp_path):
    TABLE[::-1].to_csv(tmp_path / "samples.csv", index=False)
    for table in (tmp_path / "samples.csv", TABLE, TABLE.set_index("id")):
        options = {"samples": table, "tissue_column": "organ", "covariates": ("age", "sex")}
        tissues = read_all_tissues(build_input(FRAME, form, tmp_path), **options)
        assert set(tissues) == {"01", "../é <b>"}
        assert_reads_as(tissues["01"][1], FRAME.iloc[:, ::2])
        _, odd = tissues["../é <b>"]
        np.testing.assert_array_equal(odd["covariate:age"], [41, np.nan, 44, 66, 48])
        assert odd["covariate:sex"].values.tolist() == list("FMFMF")


def test_samples_in_rows_may_have_annotation_columns():
    table = FRAME.T.join(TABLE.set_index("id")[["organ", "age"]])
    _, array = read_tissue(table, tissue_column="organ", covariates="age", tissues="01")
    assert_reads_as(array, FRAME.iloc[:, ::2])
    assert array["covariate:age"].values.tolist() == [30.5, 52, 33, 55, 37]


@pytest.mark.parametrize(
    ("in_matrix", "in_table", "cause"),
    [
        ("X{}a", "{}a", "X that R puts"),
        ("A.{}", "A-{}", "dots"),
        ("D{}-liver", "D{}", "donors"),
        ("a{}", "A{}", "letter case"),
        ("p{}", "q{}", "right table"),
    ],
)
def test_error_for_mismatched_ids_gives_the_cause(in_matrix, in_table, cause):
    frame = FRAME.set_axis([in_matrix.format(n) for n in range(10)], axis=1)
    table = TABLE.assign(id=[in_table.format(n) for n in range(10)])
    both_sides = f"10 of its 10 .*'{in_matrix.format(0)}'.*'{in_table.format(0)}'.*{cause}"
    with pytest.raises(InputError, match=both_sides):
        read_tissue(frame, samples=table, tissue_column="organ")


def test_one_differently_spelled_sample_is_rejected():
    frame = FRAME.rename(columns={"s0": "X1"})
    table = TABLE.replace("s0", "1")
    with pytest.raises(InputError, match="X that R puts"):
        read_tissue(frame, samples=table, tissue_column="organ")


def test_unlisted_samples_are_excluded_with_a_warning(caplog):
    with open_matrix(FRAME, samples=TABLE[1:], covariates="sex") as (tissue,):
        assert_reads_as(tissue.load_expression().values, FRAME.iloc[:, 1:])
    assert "Left out 1 samples that are not in the sample table: 's0'" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": TABLE}, "needs `tissue_column`"),
        ({"samples": TABLE, "tissue_column": "site"}, "no columns named 'site'.*'organ'"),
        ({"covariates": "age"}, "give `samples`"),
        ({"samples": TABLE, "tissue_column": "organ", "tissues": "lung"}, "'lung' among.*'01'"),
        (
            {"samples": pd.concat([TABLE, TABLE.assign(sex="U")]), "covariates": "sex"},
            "conflicting",
        ),
        ({"samples": TABLE.assign(pair=TABLE["id"].values[::-1]), "covariates": "sex"}, "both"),
        ({"samples": TABLE.replace(41, "forty"), "covariates": "age"}, "numbers but for 'forty'"),
    ],
)
def test_invalid_sample_tables_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        read_tissue(FRAME, **options)


def test_small_and_corrupt_files_do_not_abort_a_directory(tmp_path):
    (tmp_path / "liver [v1.2].tsv").write_text(to_tsv(FRAME))
    (tmp_path / "small.tsv").write_text(to_tsv(make_frame(sample_count=3)))
    (tmp_path / "broken.tsv.gz").write_text("no gzip")
    (tmp_path / "README.md").write_text("Notes")
    with open_matrix(tmp_path) as (broken, liver, small):
        assert (broken.status, small.status) == ("failed", "skipped")
        assert "broken.tsv.gz" in broken.reason.render()
        assert "3 samples" in small.reason.render()
        assert liver.name == "liver [v1.2]"
        with ThreadPoolExecutor(4) as pool:
            for array in pool.map(lambda _: liver.load_expression().values, range(8)):
                assert_reads_as(array, FRAME)
    assert not os.path.exists(liver.source.path)


def test_invalid_inputs_abort_the_run(tmp_path):
    path = build_input(FRAME, "plain.tsv", tmp_path)
    for matrix, options, message in [
        ([path, tmp_path / "typo.tsv"], {}, "typo.tsv: there is no such file"),
        (path, {"min_samples": 11}, "No tissue can be used.*10 samples"),
        ([path, path], {}, "Several inputs hold a tissue named 'plain'"),
        (FRAME.to_numpy(), {}, "has no names"),
        ([], {}, "No matrix"),
    ]:
        with pytest.raises(InputError, match=message), open_matrix(matrix, **options):
            pass


def test_tissues_are_named_by_key_file_or_index(tmp_path):
    fsspec.filesystem("memory").pipe_file("/names/lung.v8.tsv", to_tsv(FRAME).encode())
    path = build_input(FRAME, "plain.tsv", tmp_path)
    original = FRAME.copy()
    inputs = [{"a": path, 1: FRAME}, "memory://names", FRAME]
    assert list(read_all_tissues(inputs)) == ["a", "1", "lung.v8", "tissue_3"]
    assert list(read_all_tissues(FRAME)) == ["tissue"]
    pd.testing.assert_frame_equal(FRAME, original)


def test_the_fingerprint_depends_on_the_content():
    changes = [FRAME, FRAME + 1, FRAME.add_prefix("x"), FRAME.rename(index={"G0": "H0"})]
    fingerprints = [read_tissue(frame)[0].fingerprint for frame in changes]
    for table in (TABLE, TABLE.replace(41, 42)):
        fingerprints.append(read_tissue(FRAME, samples=table, covariates="age")[0].fingerprint)
    assert len(set(fingerprints)) == 6


def test_peak_memory_is_below_the_matrix_size(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_SIZE", 50_000)
    monkeypatch.setattr(delimited, "_MAX_HEAD_CELLS", 1000)
    monkeypatch.setattr("distfish.system.files.SNIFF_BYTES", 50_000)
    samples = [f"s{n}" for n in range(2000)]
    gene_count = 2000
    rows = (f"G{n}" + "\t1.5" * len(samples) for n in range(gene_count))
    (tmp_path / "m.tsv").write_text("\n".join(["\t".join(["gene", *samples]), *rows]))
    table = pd.DataFrame({"id": samples, "tissue": np.arange(len(samples)) % 10})
    tracemalloc.start()
    with open_matrix(tmp_path / "m.tsv", samples=table) as tissues:
        _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [(len(t.genes), len(t.samples)) for t in tissues] == [(gene_count, 200)] * 10
    assert peak < 4 * gene_count * len(samples) / 3


@pytest.mark.parametrize("header", ["ID\tGene Symbol\n", "probe\tname\n", ""])
def test_an_id_map_keeps_the_best_probe_of_each_gene(header, tmp_path):
    pairs = "1_at\tLSS\n2_at\tLSS\n3_at\tMVD\n4_at\tA /// B\n5_at\tSQLE\n5_at\tEBP\n"
    (tmp_path / "map.tsv").write_text(header + pairs)
    frame = make_frame(gene_count=6).set_axis([f"{n}_at" for n in range(1, 7)])
    frame.loc["2_at"] += 10
    tissue, array = read_tissue(frame.T, id_map=tmp_path / "map.tsv")
    assert_reads_as(array, frame[1:])
    assert tissue.genes["symbol"].tolist() == ["LSS", "MVD", None, None, None]
    assert array["symbol"].values.tolist() == ["LSS", "MVD", "", "", ""]


def test_an_id_map_ignores_versions_and_must_match():
    frame = make_frame(gene_count=4).set_axis([f"ENSG0000000000{n}.7" for n in range(4)])
    assert read_tissue(frame, id_map={"ENSG00000000001": "LSS"})[0].genes["symbol"][1] == "LSS"
    with pytest.raises(InputError, match=r"ENSG00000000000\.7.*'3156'"):
        read_tissue(frame, id_map={3156: "HMGCR"})


@pytest.fixture
def parse_calls(monkeypatch):
    """Return a list that gains an entry each time a text file is parsed."""
    calls = []

    def record_call(*arguments):
        calls.append(arguments)
        return delimited.read_text_grid(*arguments)

    monkeypatch.setattr(formats, "read_text_grid", record_call)
    return calls


@pytest.mark.parametrize("cache_template", ["{}/cache", "memory://{}"])
def test_the_cache_is_reused_until_something_changes(cache_template, tmp_path, parse_calls):
    path = build_input(FRAME, "plain.tsv", tmp_path)
    options = {
        "cache": cache_template.format(tmp_path),
        "tissue_column": "organ",
        "covariates": "age",
    }
    first, second = (read_all_tissues(path, samples=TABLE, **options) for _ in range(2))
    assert len(parse_calls) == 1
    for name, (tissue, array) in first.items():
        assert array.identical(second[name][1])
        assert (tissue.fingerprint, render_notes(tissue)) == (
            second[name][0].fingerprint,
            render_notes(second[name][0]),
        )

    assert set(read_all_tissues(path, samples=TABLE.assign(organ="one"), **options)) == {"one"}
    path.write_text(to_tsv(-FRAME))
    assert_reads_as(read_all_tissues(path, samples=TABLE, **options)["01"][1], -FRAME.iloc[:, ::2])
    stale = first["01"][0]
    assert not stale.source.atlas.directory.list_sizes(stale.source.directory)


def test_a_corrupt_cache_is_rebuilt(tmp_path, parse_calls):
    path = build_input(FRAME, "plain.tsv", tmp_path)
    cache = tmp_path / "cache"
    read_tissue(path, cache=cache)
    next(cache.rglob("values.npy")).write_bytes(b"1234")
    assert_reads_as(read_tissue(path, cache=cache)[1], FRAME)
    next(cache.glob("*/_source.json")).write_text("{")
    assert_reads_as(read_tissue(path, cache=cache)[1], FRAME)
    assert len(parse_calls) == 3


def test_a_wrong_orientation_invalidates_the_cache(tmp_path):
    path = build_input(FRAME, "samples_in_rows.csv", tmp_path)
    cache = tmp_path / "cache"
    assert_reads_as(read_tissue(path, known_genes=["OTHER"], cache=cache)[1], FRAME.T)
    assert_reads_as(read_tissue(path, cache=cache)[1], FRAME)
