"""`activity` preserves the phenotype, which preparation can remove."""

import anndata
import pandas as pd
from sklearn.metrics import roc_auc_score

import distfish
from tests.support import get_summary

COLLAGEN = "COL1A1,COL1A2,COL3A1,COL5A1,COL5A2,COL6A3,LUM,SPARC,POSTN,FBN1,VCAN,THBS2"
INTERFERON = "IFIT1,IFIT3,MX1,OAS1,OAS2,ISG15,RSAD2,IFI44,IFI44L,IRF7,STAT1,HERC5"


def test_collagen_activity_correlates_with_fibrosis_stage(data_directory):
    samples = pd.read_csv(
        data_directory / "liver/GSE135251_samples.csv", index_col="GEO_Accession (exp)"
    )
    with distfish.Session(data_directory / "liver/GSE135251_log2cpm_centred.tsv.gz") as session:
        scores = session.activity(COLLAGEN).set_index("sample")
        summary = get_summary(session.fish(COLLAGEN, rounds=1))
    stages = samples["Fibrosis_stage"][scores.index]
    assert scores["activity"].corr(stages, "spearman") > 0.4
    assert scores["adjusted_activity"].corr(stages, "spearman") < 0.2
    assert "Removing hidden factors took most of the variance" in summary


def test_interferon_separates_stimulated_cells(data_directory):
    condition = anndata.read_h5ad(data_directory / "cells/kang2k.h5ad").obs["condition"]
    with distfish.Session(data_directory / "cells/kang2k.h5ad", tissues="CD4 T cells") as session:
        scores = session.activity(INTERFERON).merge(session.cells())
        summary = get_summary(session.probe(INTERFERON))
    is_stimulated = condition[scores["cell"]] == "stim"
    assert roc_auc_score(is_stimulated, scores["activity"]) > 0.95
    assert roc_auc_score(is_stimulated, scores["adjusted_activity"]) < 0.6
    assert "Removing differences between samples took most of the variance" in summary


def test_metacells_preserve_differences_between_donors():
    truth = distfish.simulate_cells(cells=1500, genes=2000, types=1, donor_effect=1, strength=0.3)
    cells = truth.cells
    totals = pd.DataFrame({"bait": cells[:, truth.bait].X.sum(axis=1), "all": cells.X.sum(axis=1)})
    totals = totals.groupby(cells.obs["donor"].to_numpy()).sum()
    with distfish.Session(cells, metacells=100) as session:
        scores = session.activity(truth.bait).merge(session.cells())
    means = scores.groupby(cells.obs["donor"][scores["cell"]].to_numpy())["activity"].mean()
    assert means.corr(totals["bait"] / totals["all"]) > 0.9
    assert means.std() > 0.5
