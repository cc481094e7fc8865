"""The results of analyses on simulated and real single cells."""

from importlib import import_module

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distfish
from distfish.analyses.fishing.options import SubpoolOptions
from distfish.analyses.fishing.probe import measure_clustering
from distfish.analyses.fishing.profiles import to_profiles
from distfish.analyses.fishing.rounds import RoundSetup
from distfish.preparation import ranks
from distfish.preparation.cells import stratify_permutation
from distfish.reporting import scores
from distfish.results.methods import format_methods_and_citations
from tests.support import assert_tables_equal, read_report_parts
from tests.support.cells import (
    BAITS,
    make_abundance_baits,
    read_cell_types,
    score_known_sets,
    simulate_null_counts,
)

FAST_OPTIONS = {"rounds": 100, "progress": False}


@pytest.fixture(scope="module")
def study():
    return distfish.simulate_cells(cells=1200, genes=2000, types=2, donors=3, strength=0.9)


def assert_recovered(discoveries, study):
    """Assert that over 95% of ``discoveries`` are planted, and include most planted genes."""
    assert discoveries["gene"].isin(study.planted).mean() > 0.95
    assert discoveries["gene"].nunique() > len(study.planted) / 2


@pytest.mark.parametrize("options", [{}, {"metacells": 150}], ids=["cells", "metacells"])
def test_module_is_recovered_in_every_type_and_donor_and_in_the_pool(study, options):
    results = distfish.fish(study.cells, bait=study.bait, **FAST_OPTIONS, **options)
    for discoveries in (
        *dict(list(results.discoveries.groupby("tissue"))).values(),
        results.pooled_discoveries,
    ):
        assert_recovered(discoveries, study)
        assert discoveries["holds_in_donors"].median() == discoveries["donors_tested"].max() == 3
    assert results.cfr.query("gene not in @study.planted")["holds_in_donors"].mean() < 1
    assert (
        results.tissues["notes"].str.contains("among cells of the same donor?", regex=False).all()
    )
    assert "among cells of the same donor" in format_methods_and_citations(results.source)[0]
    assert "Spearman" not in format_methods_and_citations(results.source)[0]


def test_donor_specific_module_replicates_in_one_donor(study):
    silent = distfish.simulate_cells(cells=1200, genes=2000, types=2, donors=3, strength=0).cells
    is_first_donor = (study.cells.obs["donor"] == "donor_1").to_numpy()
    cells = anndata.concat([study.cells[is_first_donor], silent[~is_first_donor]])
    cells.obs["cell_type"] = "all cells"
    cfr = distfish.fish(cells, bait=study.bait, within="donor", force=True, **FAST_OPTIONS).cfr
    assert cfr.query("gene in @study.planted")["holds_in_donors"].median() == 1


@pytest.mark.parametrize("options", [{}, {"metacells": 150}], ids=["cells", "metacells"])
def test_differences_between_donors_are_not_coexpression(options):
    cells, bait, _ = distfish.simulate_cells(
        cells=1200, genes=2000, types=1, donors=12, strength=0, donor_effect=1
    )
    assert not distfish.fish(cells, bait=bait, **FAST_OPTIONS, **options).tissues["fishable"].any()
    across = distfish.fish(cells, bait=bait, across_samples=True, **FAST_OPTIONS, **options)
    assert len(across.discoveries)
    assert "between donors" in across.tissues["notes"].item()


def test_null_permutations_stay_within_strata():
    strata = np.repeat([0, 1, 2], [5, 30, 15])
    order = stratify_permutation(np.random.default_rng(0).permutation(50), strata)
    assert sorted(order) == list(range(50)) != list(order)
    assert (strata[order] == strata).all()


@pytest.mark.slow
def test_no_analysis_ranks_the_residuals(study, monkeypatch):
    # Import this before patching: it ranks the means of genes, which is allowed.
    import_module("distfish.analyses.fishing.pooling.builder")
    monkeypatch.delattr("distfish.analyses.recommender.normalisation.rank_rows")
    monkeypatch.setattr(ranks, "rank_rows", None)
    module = study.bait + study.planted
    method_names = ["mean", "fishing", "recommender", "consensus"]
    with distfish.Session(study.cells, metacells=300, **FAST_OPTIONS) as session:
        fished = session.fish(study.bait, stability=True, replicates=1, stability_rounds=20)
        assert fished.stability_summary["discoveries_kept"].min() > 0.5
        assert session.probe(study.bait).tissues["fishable"].all()
        top = session.rank(study.bait, method=method_names).table("ranking", top=20)
        assert top["gene"].isin(module).mean() > 0.9
        assert session.recommend(study.bait, random_queries=0).ranking["gene"].iat[0] in module
        assert session.compare(study.bait).contrasts["tested"].item() > 100
        sets = {"module": module[1:], "other": list(study.cells.var_names[:300])}
        assert (
            session.annotate(module[:1], gene_sets=sets).annotations["gene_set"].iat[0] == "module"
        )
        distfish.plot.activity(session, module[-1], study.bait)
        activity = session.cells().merge(session.activity(study.bait)).set_index("cell")["activity"]
    counts = pd.Series(study.cells[:, module].X.sum(axis=1), study.cells.obs_names)
    assert len(activity) == len(counts)
    assert activity.corr(counts) > 0.3


def test_metacell_size_causes_no_contrast_between_tissues():
    cells, bait, _ = distfish.simulate_cells(cells=3000, genes=1500, types=1, donors=1)
    cells.obs["part"] = np.where(np.arange(len(cells)) < 400, "few", "many")
    options = {"bait": bait, "tissue_column": "part", "metacells": 400, "progress": False}
    contrast = distfish.compare(cells, **options).contrasts.iloc[0]
    assert contrast["tested"] > 100
    assert contrast["gained"] + contrast["lost"] <= 1
    assert contrast["p_value"] > 0.01
    assert "specific" not in set(distfish.fish(cells, rounds=100, **options).patterns["pattern"])


def test_atlas_and_cache_give_the_same_tables_as_the_file(study, tmp_path):
    path = tmp_path / "cells.h5ad"
    study.cells.write_h5ad(path)
    expected = distfish.fish(path, bait=study.bait, metacells=150, **FAST_OPTIONS)
    distfish.prepare(path, out=tmp_path / "atlas", metacells=150, progress=False)
    tables = ("cfr", "pooled")
    assert_tables_equal(
        distfish.fish(tmp_path / "atlas", bait=study.bait, **FAST_OPTIONS), expected, tables
    )
    cached = distfish.fish(
        path, bait=study.bait, metacells=150, cache=tmp_path / "cache", **FAST_OPTIONS
    )
    assert_tables_equal(cached, expected, tables)
    assert xr.open_dataset(tmp_path / "atlas").sizes["sample"] == 300


def test_cells_and_bulk_samples_share_a_run(study, tmp_path):
    bulk = distfish.simulate(tissues=1, silent=0, genes=2000, samples=80, bait=10, planted=40)
    names = dict(zip(bulk.bait + bulk.planted, study.bait + study.planted, strict=True))
    matrices = {"cells": study.cells, "bulk": bulk.tissues["tissue_1"].rename(names)}
    results = distfish.fish(matrices, bait=study.bait, out=tmp_path, **FAST_OPTIONS)
    tested = results.discoveries.groupby("tissue")["donors_tested"].max().fillna(0)
    assert tested.to_dict() == {"bulk": 0, "type_1": 3, "type_2": 3}


def test_mhc_ii_genes_are_discovered_in_monocytes(data_directory):
    bait = [*BAITS["MHC-II"].split(), "MKI67"]
    results = distfish.fish(data_directory / "cells/pbmc3k.h5ad", bait=bait, tissues="CD14+ Mono")
    assert results.tissues["genes"].item() > 3000
    directions = results.discoveries.set_index("gene")["direction"]
    assert directions.filter(like="HLA-D").sum() >= 5
    assert directions["S100A8"] == -1
    assert results.bait.set_index("gene")["status"]["MKI67"].startswith("detected in 0")


def test_anticorrelated_genes_rank_last_and_stay_in_the_report(data_directory, monkeypatch):
    cells = read_cell_types("pbmc3k", ["CD14+ Mono"])
    bait = BAITS["MHC-II"].split()
    results = distfish.fish(cells, bait=bait, **FAST_OPTIONS)
    genes = results.cfr
    assert genes["direction"].is_monotonic_decreasing
    assert genes.groupby("direction")["cfr"].is_monotonic_decreasing.all()
    ranked = distfish.rank(cells, bait=bait, method="fishing", **FAST_OPTIONS).ranking
    assert ranked.query("method == 'fishing'")["gene"].tolist() == genes["gene"].tolist()

    monkeypatch.setattr(scores, "MAX_TOTAL_GENES", 0)
    (gene_list,) = read_report_parts(results)["lists-0"]
    tail = genes.query("rank > @scores.MIN_LIST_LENGTH")
    assert gene_list["beyond"] == tail.query("discovery")["rank"].tolist()
    assert max(gene_list["beyond"]) > 1000 > len(gene_list["genes"])
    assert gene_list["best_left"] == [tail.query("not discovery")["cfr"].max()]


@pytest.mark.slow
def test_known_pathway_members_are_ranked_with_high_precision(data_directory):
    precision = pd.DataFrame(score_known_sets(across_samples=True))
    assert precision["fishing"].mean() >= 0.49
    assert precision["rank"].mean() >= 0.6


@pytest.mark.slow
def test_depth_alone_makes_no_bait_fishable(data_directory):
    cells = read_cell_types("pbmc3k", ["CD14+ Mono"])
    cells = simulate_null_counts(cells, np.zeros(len(cells)))
    assert not distfish.probe(cells, bait=make_abundance_baits(cells, 32)).tissues["fishable"].any()


def test_real_differences_between_samples_give_no_discovery(data_directory):
    cells = read_cell_types("kang_donors", ["CD4 T cells"])
    cells = simulate_null_counts(cells, cells.obs["sample"].to_numpy(str))
    bait = BAITS["interferon"].split()
    assert distfish.fish(cells, bait=bait, **FAST_OPTIONS).discoveries.empty
    assert (
        len(distfish.fish(cells, bait=bait, across_samples=True, **FAST_OPTIONS).discoveries) > 10
    )


def test_a_strong_bait_stays_fishable_in_a_pool_of_very_many_cells():
    """The exact correlations of the bait are scaled to the noise of the sketched background."""
    generator = np.random.default_rng(0)
    gene_count = 3000
    factor = 10.0
    exact = generator.normal(0, 512**-0.5 / factor, (gene_count, 10))
    exact[:10] = 0.4

    class LargePool(RoundSetup):
        def correlate_rows(self, arrays, rows, others, genes=None):
            return exact[genes]

        def get_background(self, arrays):
            return arrays["profiles"], factor

    arrays = {
        "profiles": to_profiles(generator.normal(size=(gene_count, 512)), "pearson"),
        "donor": 0,
    }
    arrays |= {"unadjusted": arrays["profiles"], "basis": np.empty((512, 0))}
    assert (
        measure_clustering(
            arrays, LargePool(np.arange(10), gene_count, 512, SubpoolOptions(), ())
        ).jaccard
        > 0.9
    )
