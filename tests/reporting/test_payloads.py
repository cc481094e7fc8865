"""The content of a report. test_browser.py tests the interaction with it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main
from distfish.core.diagnostics import build_text_columns, make_diagnostic
from distfish.reporting import blocks, caveats, pictures, scores
from distfish.store.directory import StorageDirectory
from distfish.store.maintenance import StoreMaintenance
from tests.support import read_report_parts, read_report_text


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_BAIT_SETS", 0)


def get_gene_ids(parts, gene_list):
    return [parts["genes"]["ids"][index] for index in gene_list["genes"]]


def get_blocks_by_title(view, kind):
    return {block["title"]: block for block in view["more"] if block["kind"] == kind}


def test_fish_report_starts_with_the_summary(fish_run):
    parts = read_report_parts(fish_run)
    view = parts["set-0"]
    first, second, *_, third = (block["text"] for block in view["answer"])
    assert f"pooled, “planted” caught {len(fish_run.pooled_discoveries)} genes" in first
    assert f"It caught {fish_run.discoveries['gene'].nunique()} genes" in second
    retention = fish_run.stability_summary.query("scenario != 'reseed'")["discoveries_kept"]
    assert f"at worst {retention.min():.1%}" in second
    assert third.startswith("Nothing from silent_3 alone: the bait does not form a cluster")
    assert "In each of up to 40 rounds" in str(view["trust"])
    assert "--" not in str([view["answer"], get_blocks_by_title(view, "table")])
    svgs = [block["svg"] for block in get_blocks_by_title(view, "picture").values()]
    assert len(svgs) == 4
    assert not any("<image" in svg for svg in svgs)
    noscript_html = Path(fish_run.directory.root, "report.html").read_text().split("noscript>")[1]
    assert first in noscript_html
    assert "Liu K" in noscript_html


@pytest.mark.parametrize(
    ("fixture_name", "expected"),
    [
        ("recommend_run", ["in 2 of 3", "Nothing from silent_3 alone: the query", "Owen AB"]),
        ("rank_run", ["Over all tissues, the top new genes by consensus", "hypergeometric"]),
        ("evaluate_run", ["recovers held-out genes best", "Methods compared", "Hidden members by"]),
    ],
)
def test_report_has_the_findings_and_methods_of_each_analysis(request, fixture_name, expected):
    text = read_report_text(request.getfixturevalue(fixture_name))
    assert [phrase for phrase in expected if phrase not in text] == []


def test_probe_report_is_written_to_an_object_store(truth, tmp_path, no_pictures):
    out = f"memory://{tmp_path.name}"
    bait_sets = {"known": truth.bait, "absent": list("ABCDE")}
    distfish.probe(truth.tissues["tissue_1"], bait=bait_sets, out=out)
    assert distfish.report(out + "/") == f"{out}/report.html"
    text = read_report_text(out)
    assert "The bait among random genes" in text
    assert "Nothing from tissue: skipped." in text
    assert "discoveries" not in text


@pytest.mark.parametrize("force", [False, True])
def test_report_explains_that_no_tissue_is_fishable(truth, force, no_pictures):
    options = {"rounds": 10, "stability": True, "replicates": 1, "stability_rounds": 5}
    results = distfish.fish(truth.tissues["silent_3"], bait=truth.bait, force=force, **options)
    text = read_report_text(results)
    assert "is fishable in 0 of 1 tissue." in text
    assert "does not form a cluster of its own" in text
    assert ("Do not trust their CFRs" in text) == force


@pytest.mark.parametrize("fixture_name", ["fish_run", "recommend_run", "rank_run", "evaluate_run"])
def test_report_of_an_incomplete_run_counts_finished_pairs(
    request, fixture_name, tmp_path, no_pictures
):
    directory = Path(
        shutil.copytree(request.getfixturevalue(fixture_name).directory.root, tmp_path / "run")
    )
    manifest = json.loads((directory / "_run.json").read_text())
    (directory / "_run.json").write_text(json.dumps(manifest | {"complete": False, "batches": []}))
    maintenance = StoreMaintenance(StorageDirectory(directory))
    maintenance.drop_pairs("derived")
    maintenance.drop_pairs("overall")
    maintenance.drop_pairs("pairs", {(name, "tissue_2") for name in manifest["bait_sets"]})
    set_count = len(manifest["bait_sets"])
    text = read_report_text(directory)
    assert f"not complete: {2 * set_count} of {3 * set_count} pairs" in text
    assert '"name": "tissue_2", "why": "It is not finished yet"' in text
    maintenance.drop_pairs("pairs")
    assert "No tissue is finished yet" in read_report_text(directory)


def test_every_bait_set_has_a_gene_list_and_a_summary(truth, no_pictures):
    members = truth.bait + truth.planted
    bait_sets = {f"part {n}": members[5 * n : 5 * n + 8] for n in range(8)}
    results = distfish.rank(truth.tissues["tissue_1"], bait=bait_sets)
    parts = read_report_parts(results)
    assert sorted(parts["run"]["sets"]) == list(bait_sets)
    for index, name in enumerate(parts["run"]["sets"]):
        expected = results.table("ranking", bait_set=name)
        assert get_gene_ids(parts, parts[f"lists-{index}"][0]) == expected["gene"].tolist()
        assert name in parts[f"set-{index}"]["answer"][0]["text"]


def test_truncated_lists_retain_every_discovery(fish_run, monkeypatch, no_pictures):
    monkeypatch.setattr(scores, "MAX_TOTAL_GENES", 0)
    parts = read_report_parts(fish_run)
    discoveries = pd.concat([fish_run.pooled_discoveries, fish_run.discoveries]).groupby("tissue")[
        "gene"
    ]
    assert len(parts["lists-0"]) == 3
    for gene_list in parts["lists-0"]:
        assert set(discoveries.get_group(gene_list["tissue"])) <= set(
            get_gene_ids(parts, gene_list)
        )
        assert scores.MIN_LIST_LENGTH < len(gene_list["genes"]) < 100 < gene_list["length"]


def test_recommender_report_has_hit_list_and_chosen_experiments(recommend_run, truth, no_pictures):
    parts = read_report_parts(recommend_run)
    genes_by_tissue = {
        gene_list["tissue"]: get_gene_ids(parts, gene_list) for gene_list in parts["lists-0"]
    }
    assert (
        genes_by_tissue["tissue_1"]
        == recommend_run.table("ranking", tissue="tissue_1")["gene"].tolist()
    )
    assert genes_by_tissue["silent_3"] == []
    views = {view["name"]: view for view in parts["set-0"]["tissues"]}
    hits, experiments = (block["columns"] for block in views["tissue_1"]["hits"])
    hit_count = recommend_run.table("queries", tissue="tissue_1")["hit_list_size"].item()
    assert hits["gene"] == genes_by_tissue["tissue_1"][:hit_count]
    assert hits["bait"] == [gene in truth.bait[:6] for gene in hits["gene"]]
    assert sum(hits["bait"]) == 3
    chosen = recommend_run.table("experiments", tissue="tissue_1").query("used")
    assert experiments["experiment"] == chosen["experiment"].tolist()
    assert experiments["experiment_score"] == pytest.approx(chosen["z_score"].tolist(), 0.005)
    assert views["silent_3"]["hits"] == []
    assert "so it has no score" not in str(parts["set-0"]["unscored"])


def test_report_names_no_sample_except_chosen_experiments(truth, recommend_run):
    tissue = truth.tissues["tissue_1"].add_prefix("patient's ", axis=1)
    with_duplicates = pd.concat([tissue, tissue.iloc[:, :5].add_suffix("b")], axis=1)
    merged = distfish.probe(with_duplicates, bait=truth.bait)
    text = str(read_report_parts(merged))
    assert "120 independent samples of 125" in text
    assert "patient" not in text
    text = str(read_report_parts(recommend_run))
    samples = {name for table in truth.tissues.values() for name in table}
    unchosen = samples - set(recommend_run.experiments.query("used")["experiment"])
    assert unchosen
    assert [name for name in unchosen if repr(name) in text] == []


def test_single_cell_notes_are_deduplicated():
    question = "Question: which genes vary together from cell to cell?"
    notes = [make_diagnostic("cell_counts", scale="counts"), make_diagnostic("between_cells")]
    few_cells = make_diagnostic("few_cells", minimum=100)
    bulk = make_diagnostic("transposed")
    rows = [build_text_columns("notes", row) for row in (notes, [*notes, few_cells], [bulk])]
    tissues = pd.DataFrame(rows).assign(
        tissue=["B", "T", "liver"], modality=["cells", "metacells", "bulk"]
    )
    actual = [block["text"] for block in caveats.build_single_cell_notes(tissues)]
    expected = [question, "These are single cells, as counts.", f"T: {few_cells.render()}"]
    assert [actual[0], *actual[2:]] == expected


def test_floats_are_rounded_to_three_significant_digits():
    numbers = np.array([0.98765, 1.2345e-30, 12345.6, 0, -0.5, np.nan, np.inf], np.float32)
    expected = [0.988, pytest.approx(1.23e-30, rel=1e-9, abs=0), 12346, 0, -0.5, None, None]
    assert blocks.encode_values(numbers) == expected


def test_report_command_prints_the_path_or_rejects_an_empty_directory(
    recommend_run, tmp_path, no_pictures
):
    success = CliRunner().invoke(main, ["report", recommend_run.directory.uri])
    assert success.stdout == f"The report is {recommend_run.directory.uri}/report.html\n"
    failure = CliRunner().invoke(main, ["report", str(tmp_path)])
    assert failure.exit_code == 1
    assert "no distfish results" in failure.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fixture_name", ["fish_run", "recommend_run", "rank_run", "evaluate_run"])
def test_summary_fits_a_screen_and_starts_with_the_finding(request, fixture_name):
    lines = request.getfixturevalue(fixture_name).summary().splitlines()
    assert 12 < len(lines) <= 21
    assert max(map(len, lines)) <= 100
    assert any(phrase in lines[0] for phrase in ("caught", "stands out", "coherent", "recovers"))
