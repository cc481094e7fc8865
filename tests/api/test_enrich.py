import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import distfish
from distfish.cli import main
from tests.analyses.recommender.test_plans import simulate_module

GENES = [f"g{index:04}" for index in range(300)]
GENE_SETS = {"module": [gene.upper() for gene in GENES[:40]], "other": [*GENES[100:150], "absent"]}


@pytest.fixture
def recommend_run():
    tissues = {name: simulate_module(seed, gene_count=300) for seed, name in enumerate(["01", "b"])}
    tissues["b"] = tissues["b"].drop(GENES[100:110])
    return distfish.recommend(tissues, bait=GENES[:10], random_queries=0, progress=False)


def test_liver_discoveries_are_enriched_for_lipid_genes(data_directory, tmp_path):
    gmt = data_directory / "genesets/enrichr.GO_Biological_Process_2021.gmt"
    matrix = data_directory / "liver/GSE135251_log2cpm_centred.tsv.gz"
    results = distfish.fish(matrix, bait="cholesterol", rounds=100, out=tmp_path, progress=False)
    result = CliRunner().invoke(main, ["enrich", str(tmp_path), "--gene-sets", str(gmt)])
    assert result.exit_code == 0, result.output
    assert re.search("sterol|lipid|fatty", result.stdout.splitlines()[1])

    tested = set(results.cfr["gene"].str.upper())
    chosen = set(results.discoveries.query("direction > 0")["gene"].str.upper())
    rows = (line.split("\t") for line in gmt.read_text().splitlines())
    sets = {row[0]: {gene.upper() for gene in row[2:]} for row in rows}
    table = pd.read_parquet(tmp_path / "enrichment").query("direction > 0")
    testable = {name for name, genes in sets.items() if 5 <= len(genes & tested) <= 2000}
    assert set(table["gene_set"]) == testable
    overlaps = np.array([len(sets[name] & chosen) for name in table["gene_set"]])
    sizes = np.array([len(sets[name] & tested) for name in table["gene_set"]])
    expected = stats.hypergeom.sf(overlaps - 1, len(tested), sizes, len(chosen))
    np.testing.assert_array_equal(table["p_value"], expected)


def test_top_genes_are_tested_against_the_candidates_of_their_tissue(recommend_run):
    results = distfish.enrich(recommend_run, gene_sets=GENE_SETS, top=30)
    table = results.enrichment
    assert table[["tissue", "gene_set", "size", "chosen", "tested"]].to_numpy().tolist() == [
        ["01", "module", 30, 30, 290],
        ["01", "other", 50, 30, 290],
        ["b", "module", 30, 30, 280],
        ["b", "other", 40, 30, 280],
    ]
    assert (table["q_value"] < 1e-10).tolist() == [True, False, True, False]
    assert results.enrichment_clusters["cluster"].tolist() == [1, 1]


def test_each_ranking_method_is_tested_separately():
    frame = simulate_module(0, gene_count=300, missing_fraction=0)
    results = distfish.rank(frame, bait=GENES[:10], method=["consensus", "mean"], factors=0)
    best = distfish.enrich(results, gene_sets=GENE_SETS, top=30).table("enrichment", top=1)
    assert sorted(best["method"]) == ["consensus", "mean"]
    assert best[["gene_set", "tested"]].to_numpy().tolist() == [["module", 290]] * 2


def test_second_call_replaces_the_tables_and_a_rejected_call_keeps_them(recommend_run):
    distfish.enrich(recommend_run, gene_sets=GENE_SETS)
    distfish.enrich(recommend_run, gene_sets={"other": GENE_SETS["other"]})
    assert recommend_run.enrichment_clusters.empty
    with pytest.raises(distfish.InputError, match=r"No gene set has .*'HMGCR'.*the run has 'g0"):
        distfish.enrich(recommend_run, gene_sets={"human": ["HMGCR", "LSS"]})
    assert recommend_run.enrichment["gene_set"].tolist() == ["other", "other"]


def test_go_annotations_match_genes_by_synonym(recommend_run, tmp_path):
    gaf, obo = tmp_path / "a.gaf", tmp_path / "go.obo"
    lines = [f"DB\tid{gene}\tS{gene}\t\tGO:1\t\t\t\t\t\t{gene}\n" for gene in GENES[:40]]
    gaf.write_text("".join(lines))
    obo.write_text("ontology: go\n\n[Term]\nid: GO:1\nname: module\n")
    table = distfish.enrich(recommend_run, gene_sets=gaf, ontology=obo).enrichment
    assert table[["gene_set", "size"]].to_numpy().tolist() == [["module (GO:1)", 30]] * 2
    with pytest.raises(distfish.InputError, match="`ontology`"):
        distfish.enrich(recommend_run, gene_sets=gaf)


@pytest.mark.parametrize(("force", "message"), [(False, "no CFRs"), (True, "`top` tests")])
def test_run_without_discoveries_is_rejected(force, message):
    noise = simulate_module(
        0, gene_count=300, experiment_count=40, module_size=0, missing_fraction=0
    )
    results = distfish.fish(noise, bait=GENES[:8], rounds=5, force=force, progress=False)
    with pytest.raises(distfish.InputError, match=message):
        distfish.enrich(results, gene_sets=GENE_SETS)


def test_remote_uri_in_the_manifest_is_not_opened(tmp_path):
    distfish.recommend(
        simulate_module(0, gene_count=300), bait=GENES[:10], random_queries=0, out=tmp_path
    )
    manifest = json.loads((tmp_path / "_run.json").read_text())
    manifest["context"]["gene_names"] = ["memory://elsewhere/names.txt"]
    (tmp_path / "_run.json").write_text(json.dumps(manifest))
    with pytest.raises(distfish.InputError, match="neither local nor in the run's store"):
        distfish.enrich(tmp_path, gene_sets=GENE_SETS)
