"""Tissues are added to a run in a new process, from the sources that the run records."""

import json
import os
import shutil
import subprocess
import sys

import fsspec
import pandas as pd
import pytest

import distfish
from distfish.core.errors import StoreError
from tests.support import assert_tables_equal

INITIAL_RUNS_SCRIPT = """
import json, sys, distfish
for out, (command, options) in json.loads(sys.argv[1]).items():
    getattr(distfish, command)(["tissue_1.tsv", "tissue_2.tsv"], out=out, **options)
"""
RUN_NAMES = ("fish", "probe", "rank", "library", "evaluate", "compare", "annotate", "recommend")


@pytest.fixture(scope="module")
def study():
    return distfish.simulate(tissues=3, silent=0, genes=600, samples=40, planted=15, modules=2)


def write_tissues(study, directory):
    """Write each tissue of `study` to a TSV file in `directory`, and return the paths."""
    paths = [directory / f"{name}.tsv" for name in study.tissues]
    for path, table in zip(paths, study.tissues.values(), strict=True):
        table.to_csv(path, sep="\t")
    return paths


@pytest.fixture
def paths(study, tmp_path):
    return write_tissues(study, tmp_path)


@pytest.fixture(scope="module")
def initial_runs(study, tmp_path_factory):
    """The directory and calls of runs on two tissues, made by a subprocess with relative paths."""
    directory = tmp_path_factory.mktemp("steps")
    write_tissues(study, directory)
    bait = list(study.bait)
    gene_sets = {"module": [*study.bait, *study.planted]}
    calls = {
        "fish": ("fish", {"bait": bait, "rounds": 10}),
        "probe": ("probe", {"bait": bait}),
        "rank": ("rank", {"bait": bait, "method": ["consensus", "mean"]}),
        "library": ("rank", {"bait": {f"set_{index}": bait[index % 7 :] for index in range(70)}}),
        "evaluate": ("evaluate", {"gene_sets": gene_sets, "method": ["consensus"]}),
        "compare": ("compare", {"bait": bait}),
        "annotate": ("annotate", {"genes": study.planted[0], "gene_sets": gene_sets}),
        "recommend": ("recommend", {"bait": bait, "random_queries": 2, "per_sample": True}),
    }
    subprocess.run(
        [sys.executable, "-c", INITIAL_RUNS_SCRIPT, json.dumps(calls)], cwd=directory, check=True
    )
    return directory, calls


@pytest.mark.parametrize("name", RUN_NAMES)
def test_a_tissue_added_in_a_new_process_equals_one_run(initial_runs, name):
    directory, calls = initial_runs
    command, options = calls[name]
    function = getattr(distfish, command)
    actual = function(directory / "tissue_3.tsv", out=directory / name, **options)
    expected = function(sorted(directory.glob("*.tsv")), **options)
    assert actual.run["complete"]
    assert actual.tables == expected.tables
    nonempty_tables = [table for table in expected.tables if len(expected.table(table))]
    assert_tables_equal(actual, expected, nonempty_tables)


@pytest.fixture
def rank_pool(study, tmp_path):
    """A function that runs `rank`, the fastest analysis that pools tissues."""

    def rank_tissues(matrix, out=tmp_path / "run", **options):
        return distfish.rank(matrix, bait=study.bait, support=False, out=out, **options)

    return rank_tissues


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def update_source(run, tissue, **changes):
    """Apply `changes` to the source of `tissue` in the manifest of the directory `run`."""
    manifest = json.loads((run / "_run.json").read_text())
    manifest["sources"][tissue] |= changes
    (run / "_run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("fault", ["no longer exists", "has changed", "in memory"])
def test_an_unavailable_source_is_rejected_before_any_write(
    fault, study, paths, rank_pool, tmp_path
):
    matrix = study.tissues["tissue_1"]
    rank_pool({"tissue_1": matrix if fault == "in memory" else paths[0], "tissue_2": paths[1]})
    distfish.report(tmp_path / "run")
    moved_path = shutil.move(paths[0], tmp_path / "moved.tsv")
    if fault == "has changed":
        (matrix + 1).to_csv(paths[0], sep="\t")
    expected_files = read_files(tmp_path / "run")
    with pytest.raises(
        StoreError, match=f"and 'tissue_1' cannot be read.*{fault}.*Give them again"
    ):
        rank_pool(paths[2])
    assert read_files(tmp_path / "run") == expected_files
    assert rank_pool(paths[1]).run["complete"]  # Nothing is pending, so no source is needed.

    source = matrix if fault == "in memory" else moved_path
    actual = rank_pool({"tissue_1": source, "tissue_3": paths[2]})
    expected = rank_pool({"tissue_1": source, "tissue_2": paths[1], "tissue_3": paths[2]}, out=None)
    assert_tables_equal(actual, expected, expected.tables)


def test_a_source_is_read_with_its_recorded_options_and_sample_table(
    study, paths, rank_pool, tmp_path
):
    tables = {name: study.tissues[name].add_prefix(name) for name in ("tissue_1", "tissue_2")}
    rows = [(sample, name) for name, table in tables.items() for sample in table]
    pd.DataFrame(rows, columns=["sample", "organ"]).to_csv(tmp_path / "samples.csv", index=False)
    pd.concat(tables.values(), axis=1).to_csv(tmp_path / "both.csv")
    options = {"samples": tmp_path / "samples.csv", "tissue_column": "organ"}
    rank_pool(tmp_path / "both.csv", tissues="tissue_1", **options)
    rank_pool(tmp_path / "both.csv", tissues="tissue_2", **options)
    assert_tables_equal(rank_pool(paths[2]), rank_pool(paths, out=None), ["ranking", "weights"])


def test_a_redacted_option_must_be_repeated_in_the_command(study, paths, rank_pool):
    options = {"ignore_columns": "*1"}
    rank_pool(paths[:2], **options)
    with pytest.raises(StoreError, match="does not repeat `ignore_columns`"):
        rank_pool(paths[2])
    assert_tables_equal(
        rank_pool(paths[2], **options), rank_pool(paths, out=None, **options), ["ranking"]
    )


def test_tissues_from_an_atlas_or_a_session_can_be_reread(study, paths, rank_pool, tmp_path):
    expected = rank_pool(paths, out=None)
    distfish.prepare(paths[0], out=tmp_path / "atlas", bait=study.bait)
    paths[0].unlink()
    rank_pool(tmp_path / "atlas")
    for path in paths[1:]:
        with distfish.Session(path) as session:
            actual = session.rank(study.bait, support=False, out=tmp_path / "run")
    assert_tables_equal(actual, expected, ["ranking", "weights"])


def test_a_remote_source_is_reread_only_if_an_input_is_in_the_same_store(paths, rank_pool):
    filesystem = fsspec.filesystem("memory")
    uris = [f"memory://resume-test/{path.name}" for path in paths]
    for path, uri in zip(paths, uris, strict=True):
        filesystem.pipe_file(uri, path.read_bytes())
    try:
        rank_pool(uris[:2])
        with pytest.raises(StoreError, match="neither local nor in a store"):
            rank_pool(paths[2])
        assert_tables_equal(rank_pool(uris[2]), rank_pool(paths, out=None), ["ranking"])
    finally:
        filesystem.rm("/resume-test", recursive=True)


@pytest.mark.parametrize(
    "changes",
    [
        {"uri": "mock://store/tissue_1.tsv"},
        {"uri": "simplecache::mock://store/tissue_1.tsv"},
        {"options": {"samples": "mock://store/samples.tsv"}},
        {"options": {"gene_names": ["mock://store/names.tsv"]}},
    ],
)
def test_a_recorded_source_opens_no_other_store(changes, paths, rank_pool, tmp_path):
    constructor_calls = []

    class MockFileSystem(fsspec.AbstractFileSystem):
        def __init__(self, *arguments, **options):
            constructor_calls.append(options)

    fsspec.register_implementation("mock", MockFileSystem, clobber=True)
    rank_pool(paths[0])
    update_source(tmp_path / "run", "tissue_1", **changes)
    with pytest.raises(StoreError, match="neither local nor in a store"):
        rank_pool(paths[1])
    assert constructor_calls == []


def test_a_recorded_cache_is_never_written_to(paths, rank_pool, tmp_path):
    rank_pool(paths[0], cache=tmp_path / "cache")
    shutil.rmtree(tmp_path / "cache")
    update_source(tmp_path / "run", "tissue_1", options={"cache": str(tmp_path / "cache")})
    assert len(rank_pool(paths[1]).weights) == 2
    assert not os.path.exists(tmp_path / "cache")


def test_an_added_tissue_with_another_gene_id_type_is_rejected(truth, tmp_path):
    bait = pd.DataFrame({"symbol": truth.bait, "gene_id": [f"X{gene}" for gene in truth.bait]})
    distfish.rank({"one": truth.tissues["tissue_1"]}, bait=bait, out=tmp_path)
    other = truth.tissues["tissue_2"].add_prefix("X", axis=0)
    with pytest.raises(distfish.InputError, match="same kind of id"):
        distfish.rank({"two": other}, bait=bait, out=tmp_path)
    assert distfish.open_results(tmp_path).run["complete"]


def test_evaluating_tissues_incrementally_equals_one_run(truth, tmp_path):
    tissues = {
        "one": truth.tissues["tissue_1"],
        "two": truth.tissues["tissue_2"].drop(truth.planted[:15] + truth.bait[:1]),
    }
    edges = [
        f"{bait_gene}\t{planted_gene}\t{index + 1}\n"
        for index, bait_gene in enumerate(truth.bait)
        for planted_gene in truth.planted[index:]
    ]
    (tmp_path / "edges").write_text("".join(edges))
    options = {
        "bait": truth.bait,
        "gene_sets": truth.planted,
        "method": ["consensus", "fusion", "network"],
        "ranking": pd.DataFrame({"gene": truth.planted, "rank": range(30)}),
        "network": tmp_path / "edges",
    }
    expected = distfish.evaluate(tissues, **options)
    for name, tissue in tissues.items():
        actual = distfish.evaluate({name: tissue}, out=tmp_path / "out", **options)
    assert set(actual.table("recovery", tissue="all")["held_out"]) == {30}
    assert actual.tables == expected.tables
    for name in expected.tables:
        pd.testing.assert_frame_equal(actual.table(name), expected.table(name), obj=name)
