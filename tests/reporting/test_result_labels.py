"""The report and the plots label each result: whole bait or core, discovery or lead."""

import numpy as np
import pandas as pd
import pytest

import distfish
from distfish.reporting import pictures
from distfish.reporting.genes import GeneAxis
from distfish.store.memory import MemoryStore
from tests.analyses.comparison.test_compare import BAIT, GENE_NAMES, simulate_tissue
from tests.support import read_report_parts

CORE = GENE_NAMES[100:106].tolist()


@pytest.fixture(autouse=True)
def _disable_pictures(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_BAIT_SETS", 0)


def get_table(blocks, title):
    (columns,) = (block["columns"] for block in blocks if block.get("title") == title)
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def mixed_run():
    """A fishable bait, one with only a core, one that is only coherent, and a misspelt one."""
    generator = np.random.default_rng(0)
    values = generator.standard_normal((len(GENE_NAMES), 200))
    for rows, loading in ((slice(0, 16), 2), (slice(100, 130), 2), (slice(200, 212), 0.27)):
        values[rows] += loading * generator.standard_normal(200)
    bait_sets = {
        "a core": [*CORE, *GENE_NAMES[300:314]],
        "loose": GENE_NAMES[200:212].tolist(),
        "misspelt": list("ABCDE"),
        "whole": BAIT,
    }
    matrix = pd.DataFrame(8 + values, GENE_NAMES).add_prefix("s")
    return distfish.fish({"liver": matrix}, bait=bait_sets, rounds=20, factors=0)


def test_overview_separates_discoveries_cores_leads_and_skipped_sets(mixed_run):
    overview = read_report_parts(mixed_run)["run"]["overview"]
    sets = get_table(overview, "Bait sets").set_index("bait_set")
    assert sets.index.tolist() == ["whole", "a core", "loose", "misspelt"]
    assert sets["result"].tolist()[:3] == ["discoveries", "core only", "leads only"]
    for column, expected in {
        "tissue_discoveries": "whole",
        "top_discoveries": "whole",
        "top_core_discoveries": "a core",
        "top_leads": "loose",
    }.items():
        assert sets[column].replace("", None).dropna().index.tolist() == [expected]
    assert sets.loc["a core", "core"] == f"{', '.join(CORE[:4])} and 2 more (in liver)"
    assert sets.loc["misspelt", "reason"].startswith("Only 0 genes of the bait")
    assert pd.isna(sets.loc["misspelt", "fishable_tissues"])


def test_tissue_view_starts_with_the_failure_of_the_whole_bait(mixed_run):
    parts = read_report_parts(mixed_run)
    index = parts["run"]["sets"].index("a core")
    (view,) = parts[f"set-{index}"]["tissues"]
    first_paragraph = view["blocks"][0]["text"]
    assert first_paragraph.startswith("Here “a core” is not fishable.")
    assert ", ".join(CORE) in first_paragraph
    assert view["facts"]["discoveries"] is None
    assert view["facts"]["core_discoveries"] == len(
        mixed_run.discoveries.query("bait_set == 'a core'")
    )
    assert [each["core"] for each in parts[f"lists-{index}"]] == [", ".join(CORE)]


def test_plots_name_the_core(mixed_run):
    for draw in (distfish.plot.cfr_histogram, distfish.plot.embedding):
        title = draw(mixed_run, bait_set="a core").get_title()
        assert "is not fishable; its core:\ng100, g101" in title
        assert draw(mixed_run).get_title() == "whole\nin liver"
    ax = distfish.plot.overview(mixed_run)
    counts = mixed_run.discoveries["bait_set"].value_counts()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["whole", "a core"]
    assert [text.get_text() for text in ax.texts] == [f"{counts['whole']}", f"({counts['a core']})"]


def test_compare_overview_is_ordered_and_has_tightness_and_reasons():
    first, second = simulate_tissue(1), simulate_tissue(2, changes=[(slice(10, 25), 0)])
    first.iloc[100:110] += 2 * np.random.default_rng(0).standard_normal(100)
    bait_sets = {
        "absent": list("ABC"),
        "dissolved": GENE_NAMES[100:110].tolist(),
        "rewired": [*BAIT, "TYPO"],
    }
    results = distfish.compare({"a": first, "b": second}, bait=bait_sets, factors=0)
    parts = read_report_parts(results)
    rows = get_table(parts["run"]["overview"], "Contrasts").set_index("bait_set")
    assert rows.index.tolist() == parts["run"]["sets"] == ["rewired", "dissolved", "absent"]
    dissolved = rows.loc["dissolved"]
    assert dissolved["tightness_verdict"] == "looser"
    assert dissolved["p_value"] < 1e-6
    assert dissolved["reason"] == "No partners were compared, as the bait is not coherent in b."
    assert rows.loc["absent", "reason"].startswith("Nothing was compared. Only 0 genes")
    typo_index = parts["genes"]["ids"].index("TYPO")
    reasons = {reason for _, index, reason in parts["set-0"]["unscored"] if index == typo_index}
    assert reasons == {"Named in the bait, but this tissue has no gene of that name"}


def test_each_dropped_gene_has_its_reason_among_hundreds_of_reasons():
    reasons = [f"detected in {count} cells" for count in range(len(GENE_NAMES))]
    store = MemoryStore({})
    dropped = pd.DataFrame({"gene": GENE_NAMES, "symbol": GENE_NAMES, "reason": reasons})
    store.commit(
        "pairs",
        {("bait", "liver"): {"dropped": dropped, "tissues": pd.DataFrame({"status": ["done"]})}},
    )
    payload = GeneAxis().build_payload(store)
    ((_, codes),) = payload["dropped"]
    assert [payload["reasons"][code - 1] for code in codes] == reasons
