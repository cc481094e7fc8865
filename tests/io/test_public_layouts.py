"""Small files in the layouts of public ones.

Most have a *twin*: the same data in a plain layout, in the subdirectory `twin`.
"""

import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distfish
from distfish.core.errors import InputError
from distfish.io.gene_sets.baits import read_baits
from distfish.options.study import StudyOptions
from distfish.pipeline.context import open_context
from distfish.preparation.pipeline import prepare

CASES_WITH_TWIN = """
    deseq2-columns-left biomart-positions gene-length-bp detection-pvalues group-mean-columns
    traits-beside-genes group-row-numbers length-scaled-counts rounded-tpm lfq-zeros
    cbio-blank-symbols old-symbols several-symbols two-genes-one-date cdt-gid-as-gene bait-sentence
    bait-r-vector bait-slashes bait-with-descriptions depmap-names r-summarizedexperiment r-sparse
    r-tximport firehose-two-headers units-row atlas-five-numbers utf16-matrix utf16-bait
    cp1252-matrix covariate-letter-case
"""
EXPECTED_ERRORS = {
    "counts-and-fpkm": r"another kind of numbers.*FPKM.*ignore_columns",
    "one-negative-value": r"1 are negative.*units='counts'",
    "maxquant-protein-groups": r"by pattern with `columns`",
    "long-table": r"long table.*pivot",
    "counts-called-logs": r"are not logarithms",
}


@pytest.fixture
def case(data_directory, monkeypatch):
    """Return a function that enters a case's directory and returns its command's arguments."""
    index = pd.read_csv(data_directory / "cases/index.tsv", sep="\t", index_col="case")

    def enter_case(name, twin=False):
        monkeypatch.chdir(data_directory / "cases" / name / ("twin" if twin else ""))
        command = index.at[name, "twin_command" if twin else "command"].partition("&&")[0]
        _, _, matrix, *words = shlex.split(command)
        pairs = [(flag[2:], value) for flag, value in zip(words[::2], words[1::2], strict=True)]
        covariates = [value for flag, value in pairs if flag == "covariates"]
        return {"matrix": matrix, **dict(pairs), "covariates": covariates}

    return enter_case


def read_and_prepare(matrix, bait, **options):
    """Return the raw values, the prepared dataset, the bait's row indices and its size."""
    settings = StudyOptions(**options)
    with open_context(matrix, read_baits(bait), settings, "threads") as runner:
        (tissue,), (genes,) = runner.ready_tissues, runner.bait_sets.values()
        match = tissue.index.match_bait(genes)
        return (
            tissue.load_expression().values,
            prepare(tissue.load_expression().values, settings),
            match.rows.tolist(),
            len(genes),
        )


def assert_same_tissue(actual, expected):
    assert actual[0]["sample"].values.tolist() == expected[0]["sample"].values.tolist()
    np.testing.assert_allclose(actual[0].values, expected[0].values, rtol=1e-5)
    assert actual[1].attrs["units"] == expected[1].attrs["units"]
    assert actual[1]["residuals"].shape == expected[1]["residuals"].shape
    assert actual[1].attrs["dimensions_removed"] == expected[1].attrs["dimensions_removed"]
    assert actual[2:] == expected[2:]


def run_fish(**arguments):
    return distfish.fish(**arguments, rounds=20, force=True)


@pytest.mark.parametrize("name", CASES_WITH_TWIN.split())
def test_case_reads_as_its_twin(case, name):
    assert_same_tissue(read_and_prepare(**case(name)), read_and_prepare(**case(name, twin=True)))


@pytest.mark.parametrize("name", EXPECTED_ERRORS)
def test_case_is_rejected_with_the_cause(case, name):
    with pytest.raises(InputError, match=EXPECTED_ERRORS[name]):
        read_and_prepare(**case(name))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("counts-and-fpkm", {"ignore_columns": ["*FPKM*"]}),
        ("maxquant-protein-groups", {"columns": ["LFQ*"], "id_column": "Gene names"}),
    ],
)
def test_a_column_pattern_resolves_ambiguous_columns(case, name, options):
    actual, expected = (
        read_and_prepare(**case(name), **options),
        read_and_prepare(**case(name, twin=True)),
    )
    np.testing.assert_allclose(actual[0].values, expected[0].values, rtol=1e-5)
    assert actual[2:] == expected[2:]


def test_voom_gives_the_logarithms_of_its_twin(case):
    logs, prepared, *bait = read_and_prepare(**case("r-voom"))
    counts, _, *twins = read_and_prepare(**case("r-voom", twin=True))
    assert (prepared.attrs["units"], bait) == ("log", twins)
    expected = np.log2((counts + 0.5) / (counts.sum("gene") + 1) * 1e6)
    # Without TMM factors.
    np.testing.assert_allclose(*xr.align(logs, expected, join="exact"), atol=0.3)


def test_a_set_of_two_genes_is_skipped(case):
    status = run_fish(**case("bait-name-column")).tissues
    (reason,) = status.query("status == 'skipped'")["reason"]
    assert "has 2 genes" in reason
    assert "a bait needs 3 to 2,000." in reason


def test_a_directory_of_sample_files_is_one_tissue(case):
    (tissue,) = distfish.inspect(**case("file-per-sample")).tissues.itertuples()
    assert (tissue.samples, tissue.status, tissue.units) == (3, "skipped", "counts")


def test_a_donor_counts_once(case):
    inspection = distfish.inspect(**case("repeated-donors"))
    ids = pd.read_csv("s.tsv", sep="\t")["SAMPID"]
    assert inspection.tissues["samples"].item() == len({name[:9] for name in ids}) < len(ids)


def test_dropped_genes_are_named(case):
    results = run_fish(**case("dropped-genes-unnamed"))
    dropped = results.table("dropped")
    assert len(dropped) == results.tissues["genes_dropped"].item() > 0
    assert dropped["reason"].str.len().min() > 0
    assert set(dropped["gene"]).isdisjoint(results.cfr["gene"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("collinear-covariates", "months is redundant with age"),
        ("bait-date", "'2-Sep' looks like a name that a spreadsheet changed"),
    ],
)
def test_inspect_and_fish_report_the_diagnostic(case, name, words, caplog):
    arguments = case(name)
    assert words in str(distfish.inspect(**arguments))
    notes = run_fish(**arguments).tissues["notes"].item()
    assert words in notes + caplog.text


def test_the_releases_of_go_are_recorded(case, tmp_path):
    run_fish(**case("go-release-unrecorded") | {"out": tmp_path})
    distfish.enrich(tmp_path, gene_sets="a.gaf", ontology="o.obo")
    manifest = (tmp_path / "_run.json").read_text()
    assert '"annotations": "2025-05-05"' in manifest
    assert '"ontology": "releases/2026-01-01"' in manifest
