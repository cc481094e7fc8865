"""`distfish.annotate`, checked against a naive implementation and on random gene sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.interpolate import LSQUnivariateSpline

import distfish
from distfish.analyses.annotation import statistics
from distfish.cli import main
from distfish.io.gene_sets.baits import read_baits
from distfish.preparation.ranks import normalize_rows
from tests.support import assert_tables_equal

TABLES = ("annotations", "evidence")


@pytest.fixture(scope="module")
def sets(truth):
    """The planted module's bait genes, and 20 random gene sets."""
    others = truth.tissues["tissue_1"].index.difference([*truth.bait, *truth.planted])
    generator = np.random.default_rng(0)
    random = {f"random_{n}": generator.choice(others, 20, False).tolist() for n in range(20)}
    return {"module": truth.bait, **random}


def test_support_matches_a_naive_implementation_that_excludes_the_gene():
    generator = np.random.default_rng(0)
    rows = normalize_rows(generator.normal(size=(300, 25)), "cosine")
    mean = generator.normal(size=300)
    query = np.array([3, 50])
    controls = np.arange(5, 300, 2)
    members = np.arange(10)
    arrays = {"whitened": rows, "mean": mean}
    z = statistics.compute_support(arrays, query, controls, [members])[:, 0]
    level = (stats.rankdata(mean) - 1) / 300
    null_indices = sorted(set(controls) - set(members), key=level.__getitem__)
    for actual, gene in zip(z, query, strict=False):
        sums = sum(np.exp(4 * rows @ rows[other]) for other in members if other != gene)
        trend = LSQUnivariateSpline(
            level[null_indices], sums[null_indices], [0.25, 0.5, 0.75, 0.9], k=1
        )
        residuals = sums - trend(level)
        assert actual == pytest.approx(residuals[gene] / residuals[null_indices].std(), abs=0.005)
    assert controls[np.isnan(z[2:])].tolist() == [5, 7, 9]


def test_planted_gene_is_annotated_with_its_module_in_active_tissues(truth, sets):
    results = distfish.annotate(truth.tissues, genes=truth.planted, gene_sets=sets)
    best = results.table("annotations", top=1)
    assert best["gene"].tolist() == truth.planted
    assert set(best["gene_set"]) == {"module"}
    assert best["p_value"].max() < 0.05
    evidence = results.evidence.query("gene_set == 'module'")
    supported = (evidence["p_value"] <= 0.05).groupby(evidence["tissue"]).mean()
    assert supported["silent_3"] < 0.25 < 0.9 < supported[["tissue_1", "tissue_2"]].min()
    weights = pd.Series({name: table.shape[1] ** 0.5 for name, table in truth.tissues.items()})
    means = evidence.pivot(index="gene", columns="tissue", values="support") @ weights
    np.testing.assert_allclose(best["score"], means / weights.sum(), rtol=1e-5)


def test_membership_in_a_set_does_not_change_the_score(truth, sets):
    gene = truth.planted[0]
    gene_sets = {"without": sets["random_0"][:6], "with": [*sets["random_0"][:6], gene]}
    scores = distfish.annotate(truth.tissues, genes=gene, gene_sets=gene_sets).annotations["score"]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


def test_p_values_are_uniform_when_highly_expressed_genes_are_correlated():
    """The correlation is in both tissues, and a third of the genes is missing from one."""
    generator = np.random.default_rng(0)
    names = np.array([f"g{n:04}" for n in range(1500)])
    level = np.linspace(0, 1, len(names))[:, None]

    def simulate_tissue():
        shared = (2 * level - 1) * generator.normal(size=60)
        return pd.DataFrame(3 + 9 * level + shared + generator.normal(size=(1500, 60)), names)

    tissues = {"a": simulate_tissue(), "b": simulate_tissue()[np.arange(1500) % 3 > 0]}
    sets = {str(n): generator.choice(names[-400:], 40, False) for n in range(30)}
    rows = distfish.annotate(tissues, genes=names[-400::2], gene_sets=sets).annotations
    for _, p_values in rows.groupby("tissues")["p_value"]:
        assert 0.025 < (p_values <= 0.05).mean() < 0.075
        assert p_values.mean() == pytest.approx(0.5, abs=0.05)


def test_gene_is_scored_where_present_independently_of_other_query_genes(truth, sets):
    gene = truth.planted[0]
    tissues = truth.tissues | {"tissue_2": truth.tissues["tissue_2"].drop(gene)}
    expected = distfish.annotate(tissues, genes=gene, gene_sets=sets)
    actual = distfish.annotate(tissues, genes=[gene, "NONE1", "NONE2"], gene_sets=sets)
    assert set(expected.annotations["tissues"]) == {2}
    assert_tables_equal(actual, expected, TABLES)
    assert "Scored in no tissue: NONE1 (absent), NONE2 (absent)." in " ".join(repr(actual).split())


@pytest.mark.slow
def test_incremental_run_equals_a_single_run(truth, sets, engine, tmp_path):
    options = {"genes": truth.planted[:2], "gene_sets": sets}
    for name in reversed(truth.tissues):
        incremental = distfish.annotate(
            {name: truth.tissues[name]}, **options, out=tmp_path, engine=engine
        )
    assert_tables_equal(incremental, distfish.annotate(truth.tissues, **options), TABLES)
    with pytest.raises(distfish.StoreError, match="gene_sets was"):
        distfish.annotate(truth.tissues, **options | {"gene_sets": truth.bait}, out=tmp_path)


@pytest.mark.slow
def test_the_command_the_report_and_the_session_agree(truth, tissue_files, tmp_path):
    gene = truth.planted[0]
    arguments = ["annotate", str(tissue_files[0]), "--genes", gene, "--gene-sets", tissue_files[1]]
    stdout = CliRunner().invoke(main, [*arguments, "--out", str(tmp_path)]).stdout
    assert stdout.startswith(f"{gene} follows ")
    assert "left out of any set" in Path(distfish.report(tmp_path)).read_text()
    with distfish.Session(tissue_files[0]) as session:
        session_results = session.annotate(gene, gene_sets=tissue_files[1])
    assert_tables_equal(session_results, distfish.open_results(tmp_path), TABLES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"genes": "NONE1"}, "No bait gene was found"),
        ({"gene_sets": list("ABCDEF")}, "No gene set has 5 to 2,000 genes"),
        ({"gene_sets": "goa.gaf"}, "give both files"),
    ],
)
def test_rejects_unusable_genes_and_gene_sets(truth, options, message):
    with pytest.raises(distfish.InputError, match=message):
        distfish.annotate(truth.tissues, **{"genes": truth.bait, "gene_sets": truth.bait} | options)


@pytest.mark.slow
def test_hallmark_memberships_are_recovered_in_real_tissues(data_directory):
    sets = read_baits(data_directory / "genesets/h.all.v7.0.symbols.gmt")
    memberships = {(gene, name) for name, members in sets.items() for gene in members.spellings}
    genes = sorted({gene for gene, _ in memberships})[::8]
    best = distfish.annotate(data_directory / "tissues", genes=genes, gene_sets=sets).annotations
    best = best[best["rank"] <= 3]
    top_pairs = set(zip(best["gene"], best["gene_set"], strict=True))
    recovered = {gene for gene, _ in top_pairs & memberships}
    assert len(recovered) / best["gene"].nunique() >= 0.35
