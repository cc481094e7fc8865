"""Run the manual's examples on simulated files, and check its links and its generated reference."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import distfish
from distfish.cli.reference import generate_reference_lines
from distfish.io.gene_sets.baits import CHOLESTEROL

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    *sorted(page for page in DOCS.rglob("*.md") if not page.is_relative_to(DOCS / "_build")),
]
YEAST_GENES = ["YGR060W", "YGR175C", "YHR007C", "YLR056W", "YML008C", "YMR015C", "YMR202W"]
CODE_BLOCK = re.compile(r"^```(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DISTFISH_COMMAND = re.compile(r"distfish |[A-Z]+=\S+$")
"""A distfish command, or a variable assignment for one."""
SETUP_COMMAND = re.compile(r"^(make|pip|python -m|source|ray|kubectl|sbatch) ", re.MULTILINE)
"""A command that installs software, runs tests or benchmarks, or needs a cloud or scheduler."""


class CodeBlock(NamedTuple):
    language: str
    code: str


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def read_code_blocks(page):
    return [CodeBlock(*groups) for groups in CODE_BLOCK.findall(page.read_text())]


def read_prose(page):
    """Return the text of `page` without its code blocks."""
    return CODE_BLOCK.sub("", page.read_text())


def is_example(block):
    """Return whether to run `block`. A shell block runs only if all its commands are distfish's."""
    if block.language != "sh":
        return block.language in ("python", "toml")
    commands = block.code.replace("\\\n", "").splitlines()
    return all(DISTFISH_COMMAND.match(command) for command in commands if command)


def read_examples(page):
    return [block for block in read_code_blocks(page) if is_example(block)]


def read_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def write_bulk_inputs(directory, liver, lung, bait):
    """Write the matrices and sample tables that the manual names."""
    all_samples = pd.concat([liver, lung], axis=1)
    (directory / "tissues").mkdir()
    matrices = {
        "liver.tsv": liver,
        "liver.gct.gz": liver,
        "tissues/liver.tsv": liver,
        "tissues/lung.tsv": lung,
        "arrays.tsv.gz": liver.rename(dict(zip(bait, YEAST_GENES, strict=False))),
        "all.tsv": all_samples,
        "GTEx_gene_tpm.gct.gz": all_samples,
        "GTEx_Analysis_2017-06-05_v8_RNASeQCv1.1.9_gene_tpm.gct.gz": all_samples,
    }
    for file_name, matrix in matrices.items():
        matrix.to_csv(directory / file_name, sep="\t")

    organs = np.repeat(["liver", "lung"], 60)
    columns = {"SMTSD": organs, "organ": organs, "age": range(120), "sex": ["f", "m"] * 60}
    sample_table = pd.DataFrame({"SAMPID": all_samples.columns, **columns})
    for file_name in (
        "samples.csv",
        "SampleAttributesDS.txt",
        "GTEx_Analysis_v8_Annotations_SampleAttributesDS.txt",
    ):
        sample_table.to_csv(directory / file_name, index=False)


def write_gene_sets(directory, genes):
    """Write the gene lists, GMT files and GO files that the manual names."""
    for file_name in ("pathways.gmt", "hallmark.gmt", "go_biological_process.gmt"):
        (directory / file_name).write_text("\t".join(["sterols", "", *genes]))
    for file_name in ("pathway.txt", "my_genes.txt", "gwas.tsv"):
        (directory / file_name).write_text("\n".join(genes))
    (directory / "query.txt").write_text("\n".join(YEAST_GENES))
    (directory / "go-basic.obo").write_text("ontology: go\n\n[Term]\nid: GO:1\nname: sterols\n")
    annotations = pd.DataFrame([["DB", gene, gene, "", "GO:1", *[""] * 10] for gene in genes])
    annotations.to_csv(directory / "goa_human.gaf.gz", sep="\t", index=False, header=False)


def write_single_cells(directory, bait):
    """Write `cells.h5ad`, in which the simulated bait genes have the names in `bait`."""
    cells, simulated_bait, _ = distfish.simulate_cells(cells=600, genes=1500, donors=2, strength=1)
    gene_names = dict(zip(simulated_bait, bait, strict=False))
    cells.var_names = cells.var_names.to_series().replace(gene_names)
    cells.obs["cell_type"] = cells.obs["cell_type"].replace("type_1", "hepatocyte")
    cells.obs["condition"] = ["fed", "fasted"] * 300
    cells.write_h5ad(directory / "cells.h5ad")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """A directory with every file that the examples read, and a finished run named `run`."""
    directory = tmp_path_factory.mktemp("inputs")
    simulation = distfish.simulate(
        tissues=2, silent=0, genes=1500, samples=60, planted=30, modules=2
    )
    bait = [names[0] for names in CHOLESTEROL.genes[: len(simulation.bait)]]
    gene_names = dict(zip(simulation.bait, bait, strict=True))
    liver, lung = (matrix.rename(gene_names) for matrix in simulation.tissues.values())
    write_bulk_inputs(directory, liver, lung, bait)
    write_gene_sets(directory, bait + simulation.planted)
    write_single_cells(directory, bait)
    distfish.fish(directory / "tissues", bait="cholesterol", rounds=100, out=directory / "run")
    return directory


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(read_examples, PAGES)), ids=get_page_id)
def test_examples_run(page, input_directory, tmp_path):
    examples = read_examples(page)
    creates_run = any(re.search(r"--out run\b", example.code) for example in examples)
    ignore = shutil.ignore_patterns("run") if creates_run else None
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True, ignore=ignore)
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in examples:
        if language == "toml":
            (tmp_path / "sweep.toml").write_text(code)
            command = ["bash", "-ec", "distfish sweep --config sweep.toml"]
        elif language == "sh":
            command = ["bash", "-ec", code]
        else:
            command = ["python", "-c", f"import distfish\n{code}"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": search_path}, check=True)


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_only_setup_blocks_are_skipped(page):
    for block in read_code_blocks(page):
        if block.language == "sh" and not is_example(block):
            assert SETUP_COMMAND.search(block.code), block.code


def test_generated_reference_is_current():
    expected = "\n".join(generate_reference_lines()) + "\n"
    assert (DOCS / "reference/options.md").read_text() == expected


def test_api_reference_lists_every_public_name():
    page = (DOCS / "reference/api.md").read_text()
    documented_names = re.findall(r"^\.\. auto\w+:: distfish\.(\w+)$", page, re.MULTILINE)
    assert sorted(documented_names) == sorted(distfish.__all__)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=get_page_id)
def test_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in read_heading_anchors(target)


def test_the_architecture_page_names_only_existing_paths():
    text = (ROOT / "docs/explanation/architecture.md").read_text()
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", text)) - {"distfish/"}
    assert len(paths) > 50
    missing = [path for path in paths if not (ROOT / "distfish" / path).exists()]
    assert [path for path in missing if not (ROOT / path).exists()] == []
