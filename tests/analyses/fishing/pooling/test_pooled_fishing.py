"""Pooled fishing, tested against pandas, planted modules and random baits."""

import numpy as np
import pandas as pd
import pytest

import distfish
from distfish.analyses.fishing.pooling.builder import PoolBuilder
from distfish.core.errors import InputError, StoreError
from distfish.results.presenters.fishing.pool import format_pool_result
from tests.support import assert_tables_equal, read_report_parts

POOL_ONLY = {"pool": "only", "rounds": 30, "permutations": 4}
POOL_TABLES = ("pooled", "pooled_support", "pooled_weights", "pooled_bait", "bait_sets")


def simulate_small(**options):
    """Return a small simulated study. `options` override its size."""
    return distfish.simulate(
        **{"genes": 1500, "samples": 50, "planted": 30, "modules": 3} | options
    )


def get_discoveries(results):
    return set(results.pooled_discoveries["gene"])


@pytest.fixture(scope="module")
def study():
    return simulate_small(tissues=4, silent=1)


@pytest.fixture(scope="module")
def pooled_results(study):
    return distfish.fish(study.tissues, bait=study.bait, **POOL_ONLY)


def test_correlations_are_the_tissues_mean_and_a_missing_gene_counts_as_zero():
    truth = simulate_small(tissues=3, silent=0, samples=(40, 50, 90), confounders=0)
    missing_gene = truth.planted[0]
    truth.tissues["tissue_3"] = truth.tissues["tissue_3"].drop(missing_gene)
    results = distfish.fish(truth.tissues, bait=truth.bait, factors=0, **POOL_ONLY)
    pooled = results.pooled.set_index("gene")
    genes = [*truth.planted, *pooled.index[-20:]]
    sums = sum(
        table.reindex(genes + truth.bait).T.corr("spearman").fillna(0) * table.shape[1]
        for table in truth.tissues.values()
    )
    expected = sums.loc[genes, truth.bait].abs().mean(axis=1) / 180
    expected[missing_gene] *= np.sqrt(180 / 90)
    np.testing.assert_allclose(pooled["bait_correlation"][genes], expected, atol=0.003)
    assert pooled["measured_in"].value_counts().to_dict() == {3: len(pooled) - 1, 2: 1}
    assert pooled["supported_by"][missing_gene] == "tissue_1, tissue_2"


def test_module_is_discovered_and_supported_only_by_its_tissues(study, pooled_results):
    assert len(get_discoveries(pooled_results) ^ set(study.planted)) <= 2
    agrees = pooled_results.pooled_support.groupby("tissue")["agrees"].mean()
    assert agrees["silent_4"] < 0.2 < 0.9 < agrees.drop("silent_4").min()
    weights = pooled_results.pooled_weights.set_index("tissue")["weight"]
    assert weights["silent_4"] < 0.2
    assert weights["tissue_1"] == 1
    assert repr(pooled_results).startswith(
        f"Over 4 tissues pooled, “bait” caught {len(get_discoveries(pooled_results))} "
    )


def test_opposing_gene_is_discovered_and_inconsistent_gene_is_not():
    truth = simulate_small(tissues=2, silent=0)
    opposed, inconsistent = truth.planted[:2]
    for sign, table in zip((1, -1), truth.tissues.values(), strict=True):
        table.loc[opposed] = 20 - table.loc[opposed]
        table.loc[inconsistent] = 10 + sign * (table.loc[inconsistent] - 10)
    pooled = distfish.fish(truth.tissues, bait=truth.bait, **POOL_ONLY).pooled.set_index("gene")
    assert pooled.loc[opposed, ["discovery", "direction", "agrees_in"]].tolist() == [True, -1, 2]
    assert pooled["cfr"][inconsistent] < 0.5


@pytest.mark.slow
def test_a_module_in_three_of_thirty_tissues_is_found():
    truth = simulate_small(tissues=30, silent=27, seed=5)
    genes = get_discoveries(distfish.fish(truth.tissues, bait=truth.bait, **POOL_ONLY))
    assert len(genes & set(truth.planted)) >= 24
    assert len(genes - set(truth.planted)) <= 3


def test_null_distribution_accounts_for_shared_donors():
    """Six near copies of one cohort carry only the evidence of one."""
    truth = simulate_small(tissues=1, silent=0, confounders=0)
    generator = np.random.default_rng(0)
    cohort = truth.tissues["tissue_1"]
    shared = {f"t{n}": cohort + generator.normal(0, 0.3, cohort.shape) for n in range(6)}
    renamed = {name: table.add_prefix(name) for name, table in shared.items()}
    sheet = pd.DataFrame(
        [(f"{t}{donor}", t, donor) for t in shared for donor in cohort],
        columns=["sample", "tissue", "donor"],
    )
    sheet_options = {"samples": sheet, "tissue_column": "tissue", "donor_column": "donor"}

    def measure_false_positive_rate(tissues, **options):
        pooled = distfish.fish(tissues, bait=truth.bait, factors=0, **POOL_ONLY, **options).pooled
        return (pooled["p_value"][~pooled["gene"].isin(truth.planted)] <= 0.05).mean()

    assert measure_false_positive_rate(shared) < 0.09
    assert measure_false_positive_rate(pd.concat(renamed.values(), axis=1), **sheet_options) < 0.09
    assert measure_false_positive_rate(renamed) < 0.09


@pytest.mark.slow
def test_results_are_independent_of_tissue_order_increments_and_engine(
    study, pooled_results, engine, tmp_path
):
    names = list(study.tissues)
    for name, table in study.tissues.items():
        table.to_parquet(tmp_path / f"{name}.parquet")
    for step in (names[:1:-1], names[1:2], names[:1]):
        paths = [tmp_path / f"{name}.parquet" for name in step]
        results = distfish.fish(
            paths, bait=study.bait, out=tmp_path / "run", engine=engine, batch_rounds=7, **POOL_ONLY
        )
    assert_tables_equal(results, pooled_results, POOL_TABLES)


def test_extending_a_run_requires_its_in_memory_tissues(study, pooled_results, tmp_path):
    *first, last = study.tissues
    options = {"bait": study.bait, "out": tmp_path, **POOL_ONLY}
    distfish.fish({name: study.tissues[name] for name in first}, **options)
    assert get_discoveries(distfish.open_results(tmp_path))
    with pytest.raises(StoreError, match="'tissue_1', 'tissue_2', 'tissue_3' cannot be read"):
        distfish.fish({last: study.tissues[last]}, **options)
    assert_tables_equal(distfish.fish(study.tissues, **options), pooled_results, POOL_TABLES)


def test_tissue_with_other_gene_ids_is_excluded_and_reported(study):
    renamed = {g: f"X{g}" for g in study.tissues["tissue_1"].index.difference(study.bait)}
    tissues = study.tissues | {"tissue_1": study.tissues["tissue_1"].rename(renamed)}
    results = distfish.fish(tissues, bait=study.bait, **POOL_ONLY)
    assert results.bait_sets["tissues"].item() == 3
    assert "a different type: tissue_1." in " ".join(repr(results).split())
    assert len(get_discoveries(results) ^ set(study.planted)) <= 3


def test_pooling_is_optional_and_requires_two_tissues(study, tmp_path):
    two_tissues = dict(list(study.tissues.items())[:2])
    results = distfish.fish(two_tissues, bait=study.bait, rounds=5, pool="no", out=tmp_path)
    assert "pooled" not in results.tables
    assert results.run["sources"] == {}
    with pytest.raises(InputError, match="two tissues"):
        distfish.fish(two_tissues["tissue_1"], bait=study.bait, **POOL_ONLY)


def test_stability_is_tested_in_the_pool(study):
    results = distfish.fish(
        study.tissues,
        bait=study.bait,
        stability=True,
        replicates=1,
        stability_rounds=10,
        **POOL_ONLY,
    )
    summary = results.pooled_stability_summary.set_index("scenario")
    assert summary["discoveries_kept"].min() > 0.8
    assert summary["newly_past_cutoff"].max() < 10
    assert results.pooled_discoveries["stability"].mean() > 0.8


@pytest.mark.parametrize("tissue_count", [1, 2])
def test_the_core_is_fished_where_the_whole_bait_fails(tissue_count):
    truth = simulate_small(tissues=tissue_count, silent=0, samples=80, bait=10, modules=0)
    unrelated_genes = list(
        truth.tissues["tissue_1"].index.difference(truth.bait + truth.planted)[:30]
    )
    options = {"bait": truth.bait + unrelated_genes, "rounds": 20}
    results = distfish.fish(truth.tissues, **options)
    genes = results.discoveries if tissue_count == 1 else results.pooled_discoveries
    bait = results.bait if tissue_count == 1 else results.pooled_bait
    assert len(set(genes["gene"]) ^ set(truth.planted)) <= 3
    assert set(bait["gene"][bait["status"] == "used"]) == set(truth.bait)
    assert f"a core of 10 of its 40 genes ({truth.bait[0]}, " in " ".join(repr(results).split())
    assert distfish.fish(truth.tissues, whole_bait=True, **options).bait_sets["core"].item() == ""


@pytest.mark.parametrize("tissue_count", [1, 2])
def test_weak_bait_gets_the_consensus_ranking_and_random_bait_gets_none(tissue_count):
    truth = simulate_small(
        tissues=tissue_count, silent=0, samples=200 // tissue_count, strength=0.25, bait=30
    )
    others = truth.tissues["tissue_1"].index.difference(truth.bait + truth.planted)
    baits = {"weak": truth.bait} | {f"random_{n}": list(others[n::70]) for n in range(8)}
    results = distfish.fish(truth.tissues, bait=baits, rounds=5)
    bait_sets = results.bait_sets.set_index("bait_set")
    assert bait_sets["coherent"]["weak"]
    assert bait_sets["coherent"].drop("weak").sum() <= 2
    assert not bait_sets["fishable"].any()
    assert not bait_sets["discoveries"].any()
    assert set(results.ranking["bait_set"]) == set(bait_sets.index[bait_sets["coherent"]])
    schema = next(table for table in results.presenter.schemas if table.name == "ranking")
    assert set(results.ranking) == {"bait_set", "tissue", *schema.schema.names}
    expected = distfish.rank(truth.tissues, bait={"weak": truth.bait}).table(
        "ranking", tissue="all"
    )
    actual = results.table("ranking", bait_set="weak")
    scores = [table.set_index("gene")["score"].sort_index() for table in (actual, expected)]
    np.testing.assert_allclose(*scores, atol=0.1)
    assert "leads, not discoveries" in format_pool_result(results.source, "weak")
    assert "no ranking either" in format_pool_result(results.source, bait_sets["p_value"].idxmax())


def test_stopping_early_changes_no_discovery():
    truth = simulate_small(tissues=2, silent=0, genes=600, bait=10, strength=0.6)
    adaptive_results, fixed_results = (
        distfish.fish(truth.tissues, bait=truth.bait, rounds=r) for r in (None, 1000)
    )
    for name in ("cfr", "pooled"):
        adaptive, fixed = (
            results.table(name).set_index(["tissue", "gene"])
            for results in (adaptive_results, fixed_results)
        )
        assert adaptive["discovery"].any()
        assert (fixed["rounds"] == 1000).all()
        assert (adaptive["rounds"] == 100).mean() > 0.8
        columns = ["p_value", "q_value", "discovery"]
        pd.testing.assert_frame_equal(adaptive[columns], fixed.loc[adaptive.index, columns])
        completed = adaptive[adaptive["rounds"] == 1000]
        assert completed["captures"].equals(fixed["captures"][completed.index])


@pytest.mark.slow
def test_the_clock_is_found_in_real_tissues_and_random_lists_find_nothing(data_directory):
    clock = [
        "PER1",
        "PER2",
        "PER3",
        "NR1D1",
        "NR1D2",
        "DBP",
        "TEF",
        "ARNTL",
        "NPAS2",
        "CRY1",
        "CRY2",
    ]
    genes = pd.read_csv(data_directory / "tissues/liver.txt.gz", sep="\t", usecols=[0]).iloc[:, 0]
    baits = {f"random_{n}": genes.sample(20, random_state=n).tolist() for n in range(8)}
    results = distfish.fish(data_directory / "tissues", bait=baits | {"clock": clock}, **POOL_ONLY)
    genes = results.pooled_discoveries.set_index("gene")
    assert set(genes["bait_set"]) == {"clock"}
    assert genes["direction"][["C1orf51", "BHLHE41", "HLF"]].eq(1).all()


def test_pooled_discoveries_are_enriched(study):
    results = distfish.fish(study.tissues, bait=study.bait, **POOL_ONLY)
    others = study.tissues["tissue_1"].index.difference(study.planted + study.bait)
    sets = {"module": study.planted, "others": list(others[:40])}
    tests = distfish.enrich(results, gene_sets=sets).enrichment.query("q_value <= 0.05")
    assert tests[["tissue", "gene_set"]].to_numpy().tolist() == [["all", "module"]]


def test_the_report_lists_pooled_discoveries(pooled_results):
    parts = read_report_parts(pooled_results)
    pool = parts["lists-0"][0]
    listed = np.array(parts["genes"]["ids"])[pool["genes"]][pool["columns"]["discovery"]]
    assert (pool["table"], set(listed)) == ("pooled", set(get_discoveries(pooled_results)))


@pytest.mark.slow
def test_ensembl_ids_pool_with_symbols_through_a_table_of_names(data_directory):
    tissues = [
        data_directory / "counts/lcl_pickrell.tsv.gz",
        data_directory / "tissues/liver.txt.gz",
    ]
    names = data_directory / "names/hgnc_complete_set.txt.gz"
    results = distfish.fish(tissues, bait="cholesterol", gene_names=names, **POOL_ONLY)
    genes = results.pooled_discoveries.set_index("gene")
    assert (genes["supported_by"][["ERG28", "TMEM97"]] == "lcl_pickrell, liver").all()


def test_a_session_builds_one_pool_for_all_calls(study, monkeypatch):
    calls = []
    build = PoolBuilder.__call__
    monkeypatch.setattr(PoolBuilder, "__call__", lambda *args: calls.append(1) or build(*args))
    with distfish.Session(study.tissues, engine="threads", pool="only") as session:
        session.fish(study.bait, rounds=2)
        session.fish(study.planted[:8], rounds=3, cutoff=0.9)
    assert len(calls) == 1


@pytest.mark.slow
def test_a_strong_bait_is_fishable_in_a_very_large_pool():
    truth = simulate_small(
        tissues=8, silent=0, genes=600, samples=2500, modules=0, confounders=0, strength=0.85
    )
    results = distfish.fish(
        truth.tissues, bait=truth.bait, factors=0, merge_samples=False, **POOL_ONLY
    )
    assert len(get_discoveries(results) ^ set(truth.planted)) <= 3
