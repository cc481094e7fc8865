"""No file of a default run, export or report holds a per-sample value or a donor id."""

import base64
import gzip
import io
import json
import re
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distfish
from distfish.core.tasks import derive_seed
from distfish.store.directory import StorageDirectory

DONOR_COUNTS = (43, 47)
"""Primes that no other dimension of the study equals, with or without the duplicated sample."""
SAMPLE_COUNTS = {*DONOR_COUNTS, DONOR_COUNTS[0] + 1, sum(DONOR_COUNTS), sum(DONOR_COUNTS) + 1}
DONORS = [f"Q{index:02}ZW" for index in range(max(DONOR_COUNTS))]
DONOR_HASHES = [derive_seed(name) for donor in DONORS for name in (donor, f"GTEX-{donor}")]


class Study(NamedTuple):
    matrix: str
    samples: str
    bait: list[str]
    planted: list[str]
    sample_ids: list[str]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two tissues in one matrix file, with GTEx sample ids and one duplicated sample."""
    directory = tmp_path_factory.mktemp("study")
    truth = distfish.simulate(
        tissues=2, silent=0, genes=600, samples=DONOR_COUNTS, planted=15, modules=2, strength=0.85
    )
    tables = {}
    for index, (tissue, table) in enumerate(truth.tissues.items()):
        ids = [f"GTEX-{donor}-0{index}26-SM-5GZZ7" for donor in DONORS[: table.shape[1]]]
        tables[tissue] = table.set_axis(ids, axis=1)
    tables["tissue_1"][f"GTEX-{DONORS[0]}-0926-SM-5GZZ8"] = tables["tissue_1"].iloc[:, 0]
    rows = [(sample, tissue) for tissue, table in tables.items() for sample in table]
    samples = pd.DataFrame(rows, columns=["SAMPID", "SMTSD"])
    samples.to_csv(directory / "samples.tsv", sep="\t", index=False)
    pd.concat(tables.values(), axis=1).to_csv(directory / "matrix.tsv", sep="\t")
    paths = str(directory / "matrix.tsv"), str(directory / "samples.tsv")
    return Study(*paths, list(truth.bait), list(truth.planted), list(samples["SAMPID"]))


def find_leaks(name, content):
    """Yield a description of each leak in the bytes `content` of the file `name`, recursively."""
    if content.startswith(b"\x1f\x8b"):
        yield from find_leaks(name, gzip.decompress(content))
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from find_leaks(f"{name}/{member}", archive.read(member))
    elif content.startswith(b"\x93NUMPY"):
        array = np.load(io.BytesIO(content))
        if SAMPLE_COUNTS & set(array.shape):
            yield f"{name}: an array of shape {array.shape}"
        yield from find_identifiers(name, repr(array.tolist()).encode())
    elif content.startswith(b"PAR1"):
        yield from find_table_leaks(name, pq.read_table(io.BytesIO(content)))
    elif name.endswith(".html"):
        pattern = rb'<script type="application/gzip" id="(.*?)">(.*?)<'
        packed_parts = re.findall(pattern, content)
        assert packed_parts
        for part, packed in packed_parts:
            yield from find_leaks(f"{name}/{part.decode()}.json", base64.b64decode(packed))
        yield from find_identifiers(name, re.sub(pattern, b"", content))
    else:
        yield from find_identifiers(name, content)
        if name.endswith(".json") and contains_sample_vector(json.loads(content)):
            yield f"{name}: a list with one number per sample"


def find_identifiers(name, content):
    """Yield a description of a leak if `content` contains a donor id or the hash of one."""
    if any(donor.encode() in content for donor in DONORS):
        yield f"{name}: a donor id"
    for donor_hash in DONOR_HASHES:
        if str(donor_hash).encode() in content or donor_hash.to_bytes(8, "little") in content:
            yield f"{name}: the hash of a donor id"
            return


def find_table_leaks(name, table):
    """Yield a description of each identifier or per-sample dimension in the Arrow `table`."""
    yield from find_identifiers(name, repr([table.schema.metadata, table.to_pydict()]).encode())
    if SAMPLE_COUNTS & {table.num_columns}:
        yield f"{name}: a column per sample"
    # A table of genes can have as many rows by chance.
    if "gene" not in table.column_names and "tissue" in table.column_names:
        row_counts = set(table["tissue"].to_pandas().value_counts())
        if SAMPLE_COUNTS & row_counts:
            yield f"{name}: a row per sample"
    packed_sizes = {count * item_size for count in SAMPLE_COUNTS for item_size in (1, 2, 4, 8)}
    for column_name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            continue
        cells = [cell for cell in column.to_pylist() if isinstance(cell, str | bytes | list)]
        sizes = {measure_packed_size(cell) for cell in cells}
        if len(cells) > 2 and sizes <= packed_sizes and column_name not in ("notes", "reason"):
            yield f"{name}: a value per sample in each cell of {column_name}"


def measure_packed_size(cell):
    """Return the length of `cell`: for a string, its decoded length, or 0 if it is not base64."""
    if not isinstance(cell, str):
        return len(cell)
    try:
        return len(base64.b64decode(cell, validate=True))
    except ValueError:
        return 0


def contains_sample_vector(value):
    """Return whether the parsed JSON `value` contains a list of one float per sample."""
    if isinstance(value, dict):
        return any(map(contains_sample_vector, value.values()))
    if not isinstance(value, list):
        return False
    if len(value) in SAMPLE_COUNTS and all(isinstance(item, float) for item in value):
        return True
    return any(map(contains_sample_vector, value))


def build_options(command, study):
    """Return the keyword arguments that `command` requires. "library" is `rank` of 51 baits."""
    module = study.bait + study.planted
    if command == "annotate":
        return {"genes": study.planted[0], "gene_sets": {"module": module}}
    if command == "evaluate":
        return {"gene_sets": {"module": module}}
    if command == "library":
        return {"bait": {f"set_{index}": study.bait[index % 5 :] for index in range(51)}}
    if command == "sweep":
        return {"bait": study.bait, "engine": "threads"}
    return {"bait": study.bait}


@pytest.mark.parametrize(
    "command",
    [
        *("fish", "sweep", "probe", "rank", "evaluate", "compare", "annotate", "recommend"),
        pytest.param("library", marks=pytest.mark.slow),
    ],
)
def test_default_outputs_contain_no_sample_data(command, study, tmp_path, monkeypatch):
    written_files = set()
    write_file = StorageDirectory.write

    def record_write(directory, name, content):
        """Record temporary files too, because a killed process can leave them behind."""
        written_files.add((name, content))
        write_file(directory, name, content)

    monkeypatch.setattr(StorageDirectory, "write", record_write)
    function = getattr(distfish, "rank" if command == "library" else command)
    run = tmp_path / "run"
    options = build_options(command, study)
    results = function(study.matrix, samples=study.samples, out=run, **options)
    assert set(results.tissues["samples"]) == set(DONOR_COUNTS)
    if command in ("fish", "rank", "recommend"):
        distfish.enrich(run, gene_sets={"module": study.planted})
    distfish.report(run)
    distfish.export(run, tmp_path / "export.tsv.gz")
    # The whole workbook of a library has 30,000 rows, in the same tables as that of `rank`.
    distfish.export(
        run, tmp_path / "export.xlsx", table="tissues" if command == "library" else None
    )

    files = {
        (str(path.relative_to(tmp_path)), path.read_bytes())
        for path in tmp_path.rglob("*")
        if path.is_file()
    }
    final_contents = {content for _, content in files}
    files |= {(name, content) for name, content in written_files if content not in final_contents}
    leaks = {leak for name, content in files for leak in find_leaks(name, content)}
    if command == "recommend":
        leaks -= select_allowed_leaks(results, leaks)
    assert sorted(leaks) == []


def select_allowed_leaks(results, leaks):
    """Return the `leaks` that are intended: the recommender reports the experiments it selects."""
    experiments = results.table("experiments")
    assert "profile" not in experiments
    assert "used" not in experiments or experiments["used"].all()
    assert "contributions" not in results.tables
    allowed = re.compile(r"(.*experiments/.*|export\.xlsx/.*|.*report\.html/.*): a donor id")
    return set(filter(allowed.fullmatch, leaks))


def test_the_manifest_redacts_sample_selections(study, tmp_path):
    selections = {"ignore_columns": study.sample_ids[1], "columns": "GTEX-Q*"}
    distfish.rank(
        study.matrix,
        samples=study.samples,
        bait=study.bait,
        support=False,
        out=tmp_path,
        **selections,
    )
    content = (tmp_path / "_run.json").read_bytes()
    assert b"GTEX" not in content
    assert json.loads(content)["context"]["ignore_columns"] == ["<redacted>"]


def test_the_manifest_redacts_donor_ids_in_subsets_and_paths(tmp_path):
    truth = distfish.simulate_cells(cells=600, genes=600, types=1, donors=2)
    cells = truth.cells
    cells.obs["donor"] = [DONORS[code] for code in pd.factorize(cells.obs["donor"])[0]]
    bulk = distfish.simulate(tissues=1, silent=0, genes=600, samples=30, planted=15, modules=2)
    path = tmp_path / f"GTEX-{DONORS[0]}" / "liver.tsv"
    path.parent.mkdir()
    bulk.tissues["tissue_1"].to_csv(path, sep="\t")
    options = {"support": False, "subset": f"donor={DONORS[0]}"}
    distfish.rank(cells, bait=truth.bait, out=tmp_path / "cells", **options)
    distfish.rank(path, bait=bulk.bait, out=tmp_path / "bulk", support=False)
    contents = [(tmp_path / run / "_run.json").read_text() for run in ("cells", "bulk")]
    assert DONORS[0] not in "".join(contents)
    assert json.loads(contents[0])["context"]["subset"] == ["donor=<redacted>"]
    assert json.loads(contents[1])["sources"] == {"liver": None}
