"""The tissue record, its modality and its failure type."""

import ast
from pathlib import Path

import pytest

import distfish
from distfish.atlas.opening import apply_min_samples, read_tissues
from distfish.core.modality import Modality, get_modality
from distfish.core.tissue import build_tissue_columns, select_parsed, select_ready
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions


def test_core_imports_only_options():
    for path in (Path(distfish.__file__).parent / "core").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("distfish"):
                assert node.module.split(".")[1] in ("core", "options"), path


@pytest.mark.parametrize(
    ("max_metacells", "expected"), [(1000, Modality.CELLS), (100, Modality.METACELLS)]
)
def test_modality_is_set_on_reading_and_reaches_the_dataset(max_metacells, expected):
    cells, bait, _ = distfish.simulate_cells(cells=240, genes=1000, types=1, donors=2)
    with read_tissues(cells, ReadOptions(metacells=max_metacells), bait) as (tissue,):
        attributes = tissue.load_expression().get_prepared(PreparationOptions()).attrs
    assert tissue.modality is get_modality(attributes) is expected
    assert tissue.gene_count < len(tissue.genes)
    columns = build_tissue_columns(tissue, attributes)
    assert columns["modality"] == expected.column_noun
    assert (columns["cell_question"], columns["cell_strata"]) == ("within_samples", "donor")


def test_a_tissue_below_min_samples_is_skipped_and_retains_its_metadata(truth):
    with read_tissues(truth.tissues["tissue_1"], ReadOptions(), truth.bait) as (tissue,):
        skipped = apply_min_samples(tissue, tissue.sample_count + 1)
    assert apply_min_samples(tissue, tissue.sample_count) is tissue
    assert (skipped.status, skipped.reason.code) == ("skipped", "too_few_samples")
    assert (select_ready([skipped]), select_parsed([skipped])) == ([], [tissue])
    assert (skipped.sample_count, skipped.fingerprint) == (tissue.sample_count, tissue.fingerprint)
