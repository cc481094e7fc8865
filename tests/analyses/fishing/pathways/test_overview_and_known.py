import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import distfish
from distfish.analyses.fishing.pathways.known import KnownSets, SetMatch
from distfish.analyses.fishing.pathways.overview import assign_modules
from distfish.cli import main
from distfish.core.genes import BaitSet
from distfish.io.gene_sets.baits import CHOLESTEROL, read_baits
from tests.support import read_report_text


def make_genes(start, stop):
    return [f"G{index}" for index in range(start, stop)]


BAITS = {"first": make_genes(0, 10), "twin": make_genes(10, 20), "other": make_genes(40, 50)}
FAST_OPTIONS = {"rounds": 10, "permutations": 2, "factors": 0}


@pytest.fixture(scope="module")
def tissues():
    """Genes 0 to 39 are a module in both tissues, and 40 to 69 one in the liver alone."""
    generator = np.random.default_rng(0)
    tables = {}
    for name in ("liver", "lung"):
        values = generator.normal(8, 1, (1200, 80))
        values[:40] += 2 * generator.normal(size=80)
        activity = generator.normal(size=80)
        if name == "liver":
            values[40:70] += 2 * activity
        tables[name] = pd.DataFrame(values, make_genes(0, 1200)).add_prefix(name)
    return tables


@pytest.fixture(scope="module")
def fish_run(tissues):
    known = {"FIRST": make_genes(0, 25), "elsewhere": make_genes(30, 60)}
    return distfish.fish(
        tissues, bait=BAITS | {"noise": make_genes(100, 110)}, known=known, **FAST_OPTIONS
    )


def test_overview_groups_bait_sets_that_caught_the_same_module(fish_run):
    table = fish_run.overview.set_index(["tissue", "bait_set"])
    for tissue in ("all", "liver", "lung"):
        rows = table.loc[tissue]
        assert rows["module"]["first"] == rows["module"]["twin"] != rows["module"]["other"]
        assert rows["module_sets"][["first", "twin", "noise"]].tolist() == [2, 2, 0]
    assert table["module_sets"]["liver", "other"] == 1
    assert not table["fishable"]["lung", "other"]
    assert table["discoveries"]["all"].sum() == fish_run.pooled["discovery"].sum() > 0
    assert "same module, so count it once: first, twin in the pool" in " ".join(
        str(fish_run).split()
    )


def test_chain_of_similar_sets_is_not_one_module():
    gene_sets = {"a": set(range(12)), "b": set(range(5, 16)), "c": set(range(10, 20))}
    assert [module for module, _ in assign_modules(gene_sets).values()] == ["a", "a", "c"]


def test_most_similar_sets_form_a_module_without_a_larger_neighbour():
    gene_sets = {"a": set(range(21)), "b": set(range(10, 30)), "c": set(range(13, 32))}
    assert [module for module, _ in assign_modules(gene_sets).values()] == ["a", "b", "b"]


def test_known_set_is_matched_by_name_or_else_by_overlap(fish_run):
    marked = fish_run.table("known", tissue="liver").set_index(["bait_set", "gene"])
    assert len(marked) == len(fish_run.discoveries.query("tissue == 'liver'"))
    columns = ["known", "judged_by", "known_in"]
    assert marked.loc[("first", "G20"), columns].tolist() == [True, "own set", "FIRST"]
    assert marked.loc[("first", "G35"), columns].tolist() == [False, "own set", "elsewhere"]
    assert marked.loc[("twin", "G35"), columns].tolist() == [False, "overlap", "elsewhere"]
    assert marked.loc[("twin", "G20"), columns].tolist() == [True, "overlap", "FIRST"]
    assert marked.loc[("other", "G55"), "matched_set"] == "elsewhere"
    assert "listed in “FIRST”, the set that best overlaps" in read_report_text(fish_run)
    assert len(fish_run.table("known", tissue="all")) == fish_run.pooled["discovery"].sum()


def test_known_genes_match_by_symbol_or_by_id_without_version():
    discoveries = pd.DataFrame(
        {
            "bait_set": "bait",
            "gene": ["ENSG00000113161.4", "ENSG00000104549.2", "ENSG00000160285.1"],
            "symbol": [None, "SQLE", "LSS"],
        }
    )
    known = KnownSets({"sterols": BaitSet.from_names("sterols", ["ENSG00000113161", "Sqle"])})
    marked = known.mark_genes(discoveries, {"bait": SetMatch("sterols", "only set")})
    assert marked["known"].tolist() == [True, True, False]


def test_known_sets_with_other_gene_ids_are_rejected_before_the_run_starts(tissues, tmp_path):
    with pytest.raises(distfish.InputError, match="No gene of `known` is in liver"):
        distfish.fish(tissues, bait=BAITS, known=["ENSG00000113161"], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_derived_tables_are_updated_when_a_run_is_extended(tissues, fish_run, tmp_path):
    options = {"out": tmp_path, **FAST_OPTIONS}
    distfish.fish({"liver": tissues["liver"]}, bait=BAITS, known=make_genes(0, 5), **options)
    distfish.fish(tissues, bait=BAITS, **options)
    extended = distfish.fish(tissues, bait={"noise": make_genes(100, 110)}, **options)
    pd.testing.assert_frame_equal(extended.overview, fish_run.overview)
    assert "known" not in extended.tables
    assert len(extended.table("overview", bait_set="twin")) == 3
    for known in (make_genes(20, 22), make_genes(22, 25)):
        marked = distfish.fish(tissues, bait=BAITS, known=known, **options).known
        assert set(marked.query("known")["gene"]) == set(known)
    assert len(pd.read_parquet(tmp_path / "known")) == len(fish_run.known)


def test_command_prints_the_known_and_new_counts(tissues, tmp_path):
    matrix = tmp_path / "liver.csv"
    tissues["liver"].to_csv(matrix)
    known = tmp_path / "known.gmt"
    known.write_text("\t".join(["bait", "", *make_genes(0, 39)]))
    bait = ",".join(make_genes(0, 10))
    arguments = f"{matrix} --bait {bait} --known {known} --rounds 10 --factors 0"
    stdout = CliRunner().invoke(main, f"fish {arguments} --out {tmp_path}/run").stdout
    assert "in liver: 29 known, and 1 new, led by G39." in " ".join(stdout.split())


def test_run_without_discoveries_has_an_empty_known_table(tissues, tmp_path):
    baits = {"noise": make_genes(100, 110), "more": make_genes(110, 120)}
    results = distfish.fish(
        tissues, bait=baits, known=make_genes(0, 9), out=tmp_path, **FAST_OPTIONS
    )
    assert results.known.empty
    assert not results.overview["module_sets"].any()
    assert "same module" not in str(results)
    with pytest.raises(distfish.InputError, match="No bait set has a discovery"):
        distfish.plot.overview(results)


def test_plot_has_the_pool_first_and_letters_for_a_shared_module(fish_run):
    ax = distfish.plot.overview(fish_run, ax=Figure().subplots())
    rows = [label.get_text() for label in ax.get_yticklabels()]
    columns = [label.get_text() for label in ax.get_xticklabels()]
    assert columns == ["all tissues", "liver", "lung"]
    assert sorted(rows) == sorted(BAITS)
    counts = fish_run.overview.set_index(["tissue", "bait_set"])["discoveries"]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells[0, rows.index("twin")] == f"{counts['all', 'twin']} A"
    assert cells[0, rows.index("first")] == f"{counts['all', 'first']} A"
    assert cells[1, rows.index("other")] == str(counts["liver", "other"])
    assert cells[2, rows.index("first")].endswith(" A")
    assert ax.collections[0].get_array().mask[rows.index("other"), 2]


@pytest.mark.slow
def test_report_includes_the_overview_figure(tissues, tmp_path):
    results = distfish.fish(tissues, bait=BAITS, pool="only", out=tmp_path, **FAST_OPTIONS)
    assert set(results.overview["tissue"]) == {"all"}
    assert "Discoveries by bait set and tissue" in read_report_text(results)


def test_no_gene_is_classified_without_a_matching_set(tissues, tmp_path):
    library = {
        "huge": make_genes(0, 900),
        "unrelated": make_genes(20, 40),
        "within": make_genes(0, 5),
    }
    results = distfish.fish(
        tissues, bait=make_genes(0, 10), known=library, out=tmp_path, **FAST_OPTIONS
    )
    assert len(results.discoveries)
    assert results.known.empty
    assert "None of the known sets matches “bait”" in " ".join(str(results).split())
    assert "None of the known sets matches" in read_report_text(results)


def test_cholesterol_bait_matches_a_sterol_synthesis_term(data_directory):
    known = KnownSets(
        read_baits(data_directory / "genesets/enrichr.GO_Biological_Process_2021.gmt")
    )
    assert "sterol biosynthetic" in known.match_bait("cholesterol", CHOLESTEROL.genes, 20_000).name
    unrelated = [(gene,) for gene in sorted(known.sets_by_gene)[::700]]
    assert known.match_bait("random", unrelated, 20_000) is None
