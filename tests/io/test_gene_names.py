"""Matching the different names of a gene, with and without the HGNC, NCBI and MGI tables."""

import numpy as np
import pandas as pd
import pytest

import distfish
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex
from distfish.io.gene_names import read_gene_names
from distfish.io.gene_sets.baits import CHOLESTEROL
from tests.io.forms import make_frame, read_all_tissues, read_tissue

HGNC, NCBI = "names/hgnc_complete_set.txt.gz", "names/Homo_sapiens.gene_info.gz"
MGI = "names/HGNC_AllianceHomology.rpt.gz"
HGNC_TEXT = """hgnc_id\tsymbol\tprev_symbol\talias_symbol\tentrez_id\tensembl_gene_id
HGNC:1\tAAA\tOLDA\tBBB|TWICE\t11\tENSG00000000001
HGNC:2\tBBB\t\tTWICE\t12\tENSG00000000002
HGNC:3\tCCC\tOLDC\tNICK\t13\tENSG00000000003
HGNC:4\tDDD\tOLDD\t\t14.0\tENSG00000000004
"""


@pytest.fixture
def name_tables(tmp_path):
    path = tmp_path / "hgnc.txt"
    path.write_text(HGNC_TEXT)
    return [path]


def make_matrix(*names, gene_count=12, sample_count=6):
    """Return a matrix of genes × samples whose first gene ids are ``names``."""
    frame = make_frame(gene_count, sample_count)
    return frame.set_axis([*names, *frame.index[len(names) :]])


@pytest.mark.parametrize(
    "name", ["HMGCR (3156)", "ENSG00000113161.5_HMGCR", "X1 /// HMGCR", "HMGCR|3156"]
)
def test_compound_id_matches_each_of_its_parts(name):
    index = GeneIndex(pd.DataFrame({"gene": ["LSS", name]}))
    assert index.match_bait(BaitSet.from_names("b", ["HMGCR"])).rows.tolist() == [1]


def test_built_in_bait_matches_former_and_mouse_symbols():
    index = GeneIndex(pd.DataFrame({"gene": ["Cyp51", "SC4MOL", "Sc5dl", "Hmgcr", "Actb"]}))
    assert index.match_bait(CHOLESTEROL).rows.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["OLDA", "ENSG00000000002.7", "NICK", "14"], ["AAA", "BBB", "CCC", "DDD"]),
        (["BBB", "TWICE"], ["BBB", "TWICE"]),
        (["OLDA", "AAA", "NICK", "OLDC"], ["OLDA", "AAA", "NICK", "CCC"]),
        (["ENSG00000000001", "11"], ["ENSG00000000001", "11"]),
        (["ENSG00000000001.1_PAR_Y", "ENSG00000000001.1"], ["ENSG00000000001.1_PAR_Y", "AAA"]),
    ],
)
def test_only_unambiguous_ids_become_approved_symbols(name_tables, ids, expected):
    tissue, _ = read_tissue(make_matrix(*ids), gene_names=name_tables)
    assert tissue.genes["gene"].tolist()[: len(ids)] == expected


def test_translated_bait_matches_and_translations_are_recorded(name_tables, tmp_path):
    frame = make_matrix(
        "OLDA", "ENSG00000000002", "CCC", "probe_7", gene_count=120, sample_count=30
    )
    frame.insert(0, "symbol", ["", "", "", "DDD", *[""] * 116])
    matrix = tmp_path / "m.csv"
    frame.to_csv(matrix)
    options = {"bait": ["11", "BBB", "OLDC", "probe_7", "TWICE"], "rounds": 20, "force": True}
    for _ in range(2):  # The second run reads the cache.
        results = distfish.fish(matrix, gene_names=name_tables, cache=tmp_path / "cache", **options)
        assert results.tissues["baits_found"].item() == 4
        rows = results.table("translations")[["source", "name", "symbol", "by"]].astype(object)
        assert set(rows.fillna("").itertuples(index=False, name=None)) == {
            ("bait", "11", "AAA", "id"),
            ("bait", "OLDC", "CCC", "former symbol"),
            ("bait", "TWICE", "", "ambiguous"),
            ("matrix", "OLDA", "AAA", "former symbol"),
            ("matrix", "ENSG00000000002", "BBB", "id"),
            ("matrix", "probe_7", "DDD", "approved symbol"),
        }


def test_gene_sets_are_matched_by_any_name(name_tables, tmp_path):
    frame = make_matrix("OLDA", "ENSG00000000002", "CCC", "DDD", gene_count=120, sample_count=30)
    frame.iloc[:10] += 5 * np.random.default_rng(1).normal(size=30)
    options = {"bait": list(frame.index[4:10]), "rounds": 20, "force": True, "factors": 0}
    distfish.fish(frame, gene_names=name_tables, out=tmp_path / "run", **options)
    sets = {"set": ["11", "BBB", "OLDC", "ENSG00000000004", "G50"]}
    results = distfish.enrich(tmp_path / "run", gene_sets=sets, top=4, min_size=2)
    assert results.table("enrichment")["overlap"].max() == 4


def test_an_atlas_keeps_the_translated_ids(name_tables, tmp_path):
    frame = make_matrix("OLDA", "12", "CCC", gene_count=120, sample_count=30)
    distfish.prepare(frame, gene_names=name_tables, out=tmp_path / "atlas")
    for options in ({}, {"gene_names": name_tables}):
        assert read_tissue(tmp_path / "atlas", **options)[0].genes["gene"][0] == "AAA"


def test_error_for_absent_bait_suggests_gene_names():
    with pytest.raises(InputError, match=r"gene_names.*genenames\.org"):
        distfish.fish(make_frame(50, 30), bait="11,12,13")


def test_table_with_unknown_columns_is_rejected(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("probe,name\np1,LSS\n")
    with pytest.raises(InputError, match=r"t\.csv.*id_map"):
        read_gene_names([path])


@pytest.mark.parametrize("source", [HGNC, NCBI])
@pytest.mark.slow
def test_cohorts_in_ensembl_ids_and_in_symbols_agree(data_directory, source):
    files = [data_directory / "counts/lcl_pickrell.tsv.gz", data_directory / "tissues/liver.txt.gz"]
    assert "C14orf1" in set(read_tissue(files[1])[0].genes["gene"])
    lcl, liver = (
        set(tissue.genes["gene"])
        for tissue, _ in read_all_tissues(files, gene_names=[data_directory / source]).values()
    )
    assert len(lcl & liver) > 0.85 * len(liver)
    assert {"ERG28", "HMGCR", "MSMO1"} <= lcl & liver
    assert "C14orf1" not in liver


@pytest.mark.parametrize("sources", [[HGNC, MGI], [MGI, NCBI]])
@pytest.mark.slow
def test_human_bait_matches_mouse_orthologues(data_directory, sources):
    ids = ["ENSMUSG00000021670", "ENSMUSG00000022351", "ENSMUSG00000001467.14"]
    tables = [data_directory / source for source in sources]
    inspection = distfish.inspect(make_matrix(*ids), bait="HMGCR,SQLE,CYP51A1", gene_names=tables)
    assert inspection.baits["found"].item() == 3


def test_dropped_genes_are_named_although_the_first_bait_set_is_skipped(truth):
    matrix = truth.tissues["tissue_1"].copy()
    matrix.loc[truth.planted[0]] = 7.0
    results = distfish.rank(matrix, bait={"absent": ["X1", "X2", "X3"], "real": truth.bait})
    assert results.dropped[["gene", "reason"]].to_numpy().tolist() == [
        [truth.planted[0], "constant"]
    ]
