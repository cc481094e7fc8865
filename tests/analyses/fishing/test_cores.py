"""The result of a core is never stated, counted or ranked as that of its bait."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import distfish
from tests.support import get_summary

FAST_OPTIONS = {"rounds": 100, "progress": False}


@pytest.fixture(scope="module")
def study():
    """Return the simulation, its bait sets and their results.

    `tight` is fishable. `sliced` has 8 genes of a large module, which are its core, and 40 random
    genes. `weak` and `misspelt` have no core.
    """
    truth = distfish.simulate(
        tissues=2, silent=0, genes=6000, samples=100, bait=8, planted=150, modules=0
    )
    others = list(truth.tissues["tissue_1"].index.difference(truth.bait + truth.planted))
    generator = np.random.default_rng(0)
    for matrix in truth.tissues.values():
        for genes, effect in ((others[:25], 1.2), (others[25:55], 0.25)):
            matrix.loc[genes] += effect * generator.standard_normal(100, np.float32)
    baits = {
        "sliced": truth.bait + others[100:140],
        "tight": others[:10],
        "weak": others[25:55],
        "misspelt": ["AAA1", "BBB2", "CCC3"],
    }
    return truth, baits, distfish.fish(truth.tissues, bait=baits, **FAST_OPTIONS)


def test_tables_give_the_verdict_on_the_whole_bait(study):
    truth, _, results = study
    for verdicts in (results.tissues, results.bait_sets):
        rows = verdicts.query("bait_set == 'sliced'")
        assert not rows["fishable"].any()
        assert (rows["jaccard"] < 0.5).all()
        assert (rows["core_jaccard"] >= 0.5).all()
        assert set(rows["core"]) == {", ".join(truth.bait)}
        assert (rows["core_module_genes"] == rows["discoveries"] + len(truth.bait)).all()
    from_core = results.pooled_discoveries.groupby("bait_set")["from_core"].mean()
    assert from_core.to_dict() == {"sliced": 1, "tight": 0}


def test_whole_bait_precedes_a_core_with_more_discoveries(study):
    results = study[2]
    counts = results.bait_sets.set_index("bait_set")["discoveries"]
    assert counts["sliced"] > counts["tight"] > 0
    assert get_summary(results).startswith(
        "Pooled discoveries: for 1 of 4 bait sets. Fishable in at least one tissue: 1 of 4 bait "
        "sets. Only a core: 1. Only leads: 1. Over 2 tissues pooled, “tight” caught"
    )


def test_summary_gives_the_outcome_of_each_bait_set(study):
    summary = get_summary(study[2])
    for row in ("tight discoveries", "sliced core only", "weak leads only"):
        assert row in summary
    assert "misspelt skipped: 0 usable genes" in summary


def test_summary_warns_of_a_core_that_is_part_of_a_large_module(study):
    truth, baits, _ = study
    matrix = truth.tissues["tissue_1"]
    summary = get_summary(distfish.fish({"liver": matrix}, bait=baits["sliced"], **FAST_OPTIONS))
    assert summary.startswith(
        "“bait” is fishable in 0 of 1 tissue. In liver it is not fishable, and a core of 8 of its "
        f"48 genes ({', '.join(truth.bait)}) caught"
    )
    assert "which says little about “bait”" in summary
    assert "Top genes for a core of bait" in summary


def test_core_in_a_format_2_run_is_not_counted_as_its_bait(tmp_path):
    directory = Path(__file__).parents[2] / "formats/version_2_core"
    results = distfish.open_results(shutil.copytree(directory, tmp_path / "run"))
    assert results.tissues["fishable"].all()
    summary = get_summary(results)
    assert "“bait” is not fishable, and a core of 8 of its 30 genes" in summary
    assert "“bait” is fishable in 0 of 2 tissues" in summary


@pytest.mark.slow
def test_cholesterol_clusters_in_lymphoblastoid_lines_and_not_in_muscle(data_directory):
    cohorts = [
        data_directory / "cohorts/gtex_muscle.csv.gz",
        data_directory / "cohorts/geuvadis_lcl.bed.gz",
    ]
    results = distfish.fish(cohorts, bait="cholesterol", **FAST_OPTIONS)
    fishable = results.tissues.set_index("tissue")["fishable"]
    assert fishable.to_dict() == {"geuvadis_lcl": True, "gtex_muscle": False}
    summary = get_summary(results)
    assert "is fishable in 1 of 2 tissues" in summary
    assert "In gtex_muscle it is not fishable, and a core of 5 of its 20 genes" in summary
    assert "leads" not in summary
    assert set(results.across_tissues()["tissues"]) == {"geuvadis_lcl"}
