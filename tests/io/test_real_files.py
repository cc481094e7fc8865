"""Files written by GTEx, GEO, R and others, compared with pandas given each file's layout."""

import warnings

import anndata
import pandas as pd
import pytest

import distfish
from distfish.core.errors import InputError
from distfish.core.genes import GeneIndex
from distfish.io.gene_sets.baits import CHOLESTEROL, read_baits
from tests.io.forms import assert_reads_as, read_all_tissues, read_tissue, render_notes

GTEX = "formats/GTEx_Analysis_2017-06-05_v8_RNASeQCv1.1.9_gene_reads.acmg_59.gct.gz"
ATTRIBUTES = "formats/GTEx_Data_2014-01-17_Annotations_SampleAttributesDS.txt"


def read_with_pandas(path, id_index=0, label_count=1, **layout):
    """Read `path` with pandas. The first `label_count` columns are annotation."""
    table = pd.read_csv(path, **{"sep": "\t", "float_precision": "round_trip"} | layout)
    return table.iloc[:, label_count:].set_axis(table.iloc[:, id_index].astype(str))


@pytest.mark.parametrize(
    ("name", "shape", "layout"),
    [
        ("formats/test_v1point2_n5x10.gct", (10, 5), {"skiprows": 2, "label_count": 2}),
        ("formats/test_p100.gct", (96, 96), {"skiprows": [0, 1, *range(3, 22)], "label_count": 12}),
        ("formats/geuvadis_chr22_phenotypes.bed.gz", (364, 373), {"id_index": 3, "label_count": 4}),
        ("formats/GSE42872_series_matrix.txt.gz", (33297, 6), {"comment": "!"}),
        ("formats/Dunham2002.pcl", (6694, 16), {"skiprows": [1], "label_count": 3}),
        ("formats/featureCounts.txt", (1378, 6), {"skiprows": 1, "label_count": 6}),
        ("tissues/liver.txt.gz", (18764, 48), {"label_count": 2}),
        ("yeast/gasch2000.tsv.gz", (6152, 173), {}),
    ],
)
def test_values_equal_those_of_pandas(data_directory, name, shape, layout):
    _, array = read_tissue(data_directory / name)
    assert array.shape == shape
    assert_reads_as(array, read_with_pandas(data_directory / name, **layout))


@pytest.mark.parametrize("suffix", ["csv.csv", "csv2.csv", "table_default.txt", "table_tab.tsv"])
def test_tables_written_by_r_are_read(data_directory, suffix):
    expected = read_with_pandas(data_directory / "formats/R_write.csv.csv", sep=",")
    assert expected.shape == (50, 8)
    assert_reads_as(read_tissue(data_directory / f"formats/R_write.{suffix}")[1], expected)


def test_a_gtex_subset_is_split_by_its_attributes(data_directory):
    tissue, full = read_tissue(data_directory / GTEX, merge_samples=False)
    assert full.shape == (59, 17382)
    assert full[0, :2].values.tolist() == [1993, 4989]
    assert tissue.genes.iloc[0].tolist() == ["ENSG00000117118.9", "SDHB"]
    assert "Line 2 declares 56,200 rows, but there are 59." in render_notes(tissue)

    tissues = read_all_tissues(data_directory / GTEX, samples=data_directory / ATTRIBUTES)
    tissue_by_sample = pd.read_csv(data_directory / ATTRIBUTES, sep="\t", index_col="SAMPID")[
        "SMTSD"
    ]
    assert "2,815 of the sample table's 4,501 rows match, by SAMPID." in render_notes(
        tissues["Liver"][0]
    )
    assert (
        sum(len(t.samples) for t, _ in tissues.values())
        == tissue_by_sample.reindex(tissue.samples).count()
    )
    assert len({id(t.genes) for t, _ in tissues.values()}) == 1
    for name, (part, array) in tissues.items():
        assert set(tissue_by_sample[list(part.samples)]) == {name}
        assert_reads_as(array, full.sel(sample=list(part.samples)).to_pandas())


def test_a_geo_series_is_read_or_rejected_without_values(data_directory):
    series = distfish.inspect(data_directory / "formats/GSE42872_series_matrix.txt.gz")
    assert series.tissues["status"].item() == "skipped"
    with pytest.raises(InputError, match=r"holds no values.*supplementary files"):
        read_tissue(data_directory / "formats/GSE130970_series_matrix.txt")


def test_h5ad_and_its_sparse_layer_are_read(data_directory):
    path = data_directory / "formats/10x_pbmc68k_reduced.h5ad"
    with warnings.catch_warnings(action="ignore"):
        cells = anndata.read_h5ad(path)
    assert_reads_as(read_tissue(path, cells="no")[1], cells.to_df().T)
    assert_reads_as(read_tissue(path, layer="raw", cells="no")[1], cells.raw.to_adata().to_df().T)
    sizes = {
        k: len(t.samples)
        for k, (t, _) in read_all_tissues(path, tissue_column="phase", cells="no").items()
    }
    assert sizes == cells.obs["phase"].value_counts().to_dict()
    with pytest.raises(InputError, match="X, raw"):
        read_tissue(path, layer="counts")


def test_an_sra_run_table_is_joined_by_the_column_that_matches(data_directory):
    table = data_directory / "liver/GSE130970_samples.csv"
    matrix = data_directory / "liver/GSE130970_log2cpm_centred.tsv.gz"
    _, array = read_tissue(matrix, samples=table, covariates="age_at_biopsy")
    ages = pd.read_csv(table, index_col="GEO_Accession (exp)")["age_at_biopsy"]
    assert array["covariate:age_at_biopsy"].values.tolist() == ages[array["sample"].values].tolist()


def test_the_built_in_bait_equals_that_of_the_paper(data_directory):
    (paper,) = read_baits(data_directory / "genesets/cholesterol_bait.tsv").values()
    assert set(paper.genes) == set(CHOLESTEROL.genes)
    ensembl, _ = read_tissue(data_directory / "counts/lcl_pickrell.tsv.gz")
    assert len(GeneIndex(ensembl.genes).match_bait(CHOLESTEROL).rows) == 20


def test_gmt_collections_are_read(data_directory):
    assert len(read_baits(data_directory / "genesets/h.all.v7.0.symbols.gmt")) == 50
    baits = read_baits(data_directory / "genesets/hallmark_baits.gmt")
    assert [len(bait) for bait in baits.values()] == [20] * 43
