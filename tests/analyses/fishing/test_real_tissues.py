"""Fishing reproduces known results on real cohorts."""

import pandas as pd
import pytest

import distfish

LIVERS = ["GSE135251_log2cpm_centred", "GSE130970_log2cpm_centred"]


@pytest.fixture(scope="module")
def livers(data_directory):
    return distfish.fish(
        [data_directory / "liver" / f"{name}.tsv.gz" for name in LIVERS],
        bait="cholesterol",
        pool="no",
    )


def test_cfrs_match_the_reference_r_implementation(data_directory):
    actual = distfish.fish(
        data_directory / "reference/liver_2121.tsv.gz", bait="cholesterol", factors=0, rounds=1000
    ).cfr
    expected = pd.read_csv(
        data_directory / "reference/liver_2121_cfr.tsv", sep="\t", index_col="gene"
    )["cfr"]
    difference = actual.set_index("gene")["cfr"] - expected
    assert difference.count() == 2100
    assert abs(difference[expected.between(0.02, 0.98)].mean()) <= 0.015
    assert difference.abs().max() <= 0.09


@pytest.mark.slow
def test_both_livers_give_the_papers_genes(livers):
    discoveries = livers.discoveries.groupby("tissue")["gene"].agg(set)
    assert all({"GLO1", "RDH11", "PCSK9", "MMAB"} <= discoveries[name] for name in LIVERS)


@pytest.mark.slow
def test_the_livers_share_their_top_genes(livers):
    first, second = livers.table("cfr", top=100).groupby("tissue")["gene"].agg(set)
    assert len(first & second) >= 55


@pytest.mark.slow
def test_sweep_fishes_only_the_fishable_tissues(data_directory, engine, tmp_path):
    options = {"engine": engine, "rounds": 100, "whole_bait": True, "pool": "no"}
    distfish.sweep(data_directory / "tissues", bait="cholesterol", out=tmp_path, **options)
    status = pd.read_parquet(tmp_path / "tissues").set_index("tissue")
    assert status.loc[["breast", "liver", "salivary", "uterus"], "fishable"].all()
    assert status.loc["thyroid", "status"] == "unfishable"
    assert "--find-bait" in status.loc["thyroid", "reason"]
    cfr = pd.read_parquet(tmp_path / "cfr")
    assert "thyroid" not in set(cfr["tissue"])
    assert cfr.query("gene == 'ACAT2' and tissue != 'kidney'")["discovery"].tolist() == [True] * 4


def test_the_papers_bait_is_found_in_its_go_term(data_directory, tmp_path):
    matrix = data_directory / "liver" / f"{LIVERS[0]}.tsv.gz"
    term = data_directory / "genesets/cholesterol_metabolic_process.txt"
    probed = distfish.probe(matrix, bait=term, gmt=tmp_path / "subsets.gmt")
    subset = set((tmp_path / "subsets.gmt").read_text().splitlines()[0].split("\t")[2:])
    published_bait = set(
        pd.read_csv(data_directory / "genesets/cholesterol_bait.tsv", sep="\t")["symbol"]
    )
    assert not probed.tissues["fishable"].item()
    assert len(subset & published_bait) >= 17
    assert len(subset) <= 42

    fished = distfish.fish(matrix, bait=term, find_bait=True, rounds=100)
    assert set(fished.bait.query("status == 'used'")["gene"]) == subset
    assert {"GLO1", "RDH11", "MMAB"} <= set(fished.discoveries["gene"])


def test_counts_and_fpkm_of_one_cohort_agree(data_directory):
    matrices = [
        data_directory / "counts/uterus_rsem.txt.gz",
        data_directory / "tissues/uterus.txt.gz",
    ]
    results = distfish.fish(matrices, bait="cholesterol", rounds=300, pool="no")
    first, second = results.table("cfr", top=20).groupby("tissue")["gene"].agg(set)
    assert results.tissues["units"].tolist() == ["linear", "counts"]
    assert len(first & second) >= 12
