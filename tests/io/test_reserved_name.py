"""A tissue named `all` is kept distinct from the pooled results."""

import json

import pandas as pd
import pytest

import distfish
from tests.support import assert_tables_equal

FAST_OPTIONS = {"rounds": 10, "permutations": 2, "progress": False}


@pytest.fixture(scope="module")
def tissues(truth):
    return {"all": truth.tissues["tissue_1"], "liver": truth.tissues["tissue_2"]}


@pytest.mark.slow
def test_tissue_named_all_has_separate_rows_in_an_extended_run(tissues, truth, tmp_path):
    baits = {"first": truth.bait, "second": truth.planted[:15]}
    path = tmp_path / "all.csv"
    tissues["all"].to_csv(path)
    distfish.fish(path, bait=baits, out=tmp_path / "run", **FAST_OPTIONS)
    results = distfish.fish(
        {"liver": tissues["liver"]}, bait=baits, out=tmp_path / "run", **FAST_OPTIONS
    )
    assert_tables_equal(results, distfish.fish(tissues, bait=baits, **FAST_OPTIONS), ("overview",))
    expected = {"all", "all (tissue)", "liver"}
    assert set(results.overview["tissue"]) == expected
    enriched = distfish.enrich(results, gene_sets={"module": truth.planted})
    assert set(enriched.enrichment["tissue"]) == expected


def test_rank_and_compare_accept_a_tissue_named_all(tissues, truth):
    ranked = distfish.rank(tissues, bait=truth.bait)
    assert ranked.tissues["tissue"].tolist() == ["all (tissue)", "liver"]
    contrasts = distfish.compare(tissues, bait=truth.bait, reference="all").contrasts
    assert contrasts["tissue"].tolist() == ["liver"]


@pytest.mark.parametrize("selected", ["ALL", "ALL (tissue)"])
def test_a_level_of_the_tissue_column_is_selected_by_either_name(tissues, selected):
    table = pd.DataFrame({"id": tissues["all"].columns, "tissue": ["ALL", "AML"] * 60})
    inspection = distfish.inspect(tissues["all"], samples=table, tissues=selected)
    assert inspection.tissues["tissue"].tolist() == ["ALL (tissue)"]


def test_legacy_atlas_keeps_a_tissue_named_all_when_extended(tissues, truth, tmp_path):
    distfish.prepare({"all": tissues["all"]}, bait=truth.bait, out=tmp_path)
    (path,) = (tmp_path / "tissues").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"name": "all"}))
    distfish.prepare(tissues, bait=truth.bait, out=tmp_path)
    assert distfish.inspect(tmp_path).tissues["tissue"].tolist() == ["all (tissue)", "liver"]
