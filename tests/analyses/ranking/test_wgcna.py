import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from distfish.analyses.ranking import wgcna
from distfish.analyses.ranking.tree_cut import UNASSIGNED
from distfish.core.errors import InputError
from distfish.preparation.ranks import normalize_rows

R_SCRIPT = """
if (!requireNamespace("WGCNA", quietly = TRUE)) quit(status = 77)
suppressMessages(library(WGCNA))
x <- t(read.delim(commandArgs(TRUE)[1], row.names = 1))
a <- adjacency(x, power = 6)
overlap <- TOMsimilarity(a, verbose = 0)
tree <- hclust(as.dist(1 - overlap), "average")
modules <- cutreeDynamic(tree, distM = 1 - overlap, deepSplit = 2, minClusterSize = 30,
                         pamRespectsDendro = FALSE, verbose = 0)
kme <- cor(x, moduleEigengenes(x, modules, excludeGrey = TRUE)$eigengenes)
for (name in c("a", "overlap", "modules", "kme")) writeBin(as.double(get(name)), name)
"""


@pytest.fixture(scope="module")
def liver(data_directory):
    return pd.read_csv(data_directory / "reference/liver_2121.tsv.gz", sep="\t", index_col=0)


@pytest.fixture(scope="module")
def read_r_result(data_directory, liver, tmp_path_factory):
    """Return a function that reads a result of R by name, with a row for each gene."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R and its WGCNA package")
    directory = tmp_path_factory.mktemp("wgcna")
    (directory / "oracle.R").write_text(R_SCRIPT)
    process = subprocess.run(
        ["Rscript", "oracle.R", data_directory / "reference/liver_2121.tsv.gz"], cwd=directory
    )
    if process.returncode == 77:
        pytest.skip("needs R's WGCNA package")
    process.check_returncode()
    return lambda name: np.fromfile(directory / name).reshape(-1, len(liver)).T


def test_adjacency_and_overlap_equal_those_of_r(liver, read_r_result):
    adjacency = wgcna.compute_adjacency(normalize_rows(liver.to_numpy("f4"), "pearson"), 6)
    np.testing.assert_allclose(adjacency + np.eye(len(liver)), read_r_result("a"), atol=1e-5)
    np.testing.assert_allclose(
        wgcna.compute_topological_overlap(adjacency), read_r_result("overlap"), atol=1e-5
    )


def test_modules_and_membership_agree_with_r(data_directory, liver, read_r_result):
    symbols = pd.read_csv(data_directory / "genesets/cholesterol_bait.tsv", sep="\t")["symbol"]
    bait = np.flatnonzero(liver.index.isin(symbols))
    arrays = wgcna.derive_arrays(liver.to_numpy("f4"), 6, 30)
    scores = wgcna.score_genes(arrays, bait)

    modules = read_r_result("modules")[:, 0].astype(int)
    bait_module = np.bincount(modules[bait])[1:].argmax()
    actual, expected = scores > 1, modules == bait_module + 1
    assert (actual & expected).sum() / (actual | expected).sum() > 0.9
    assert adjusted_rand_score(modules, arrays["module"]) > 0.9
    np.testing.assert_allclose(
        scores - actual, np.abs(read_r_result("kme")[:, bait_module]), atol=0.02
    )


def test_planted_modules_are_recovered():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 100)).astype("f4")
    values[:50] += 2 * rng.normal(size=100)
    values[50:120] += 2 * rng.choice([-1, 1], (70, 1)) * rng.normal(size=100)
    arrays = wgcna.derive_arrays(values, 6, 30)
    planted = np.repeat([0, 1, UNASSIGNED], [50, 70, 280])
    assert adjusted_rand_score(planted, arrays["module"]) > 0.9
    top_genes = np.argsort(-wgcna.score_genes(arrays, np.array([0, 60, 61])))[:70]
    assert set(top_genes) == set(range(50, 120))


def test_without_modules_no_gene_is_scored():
    arrays = wgcna.derive_arrays(np.random.default_rng(0).normal(size=(20, 30)).astype("f4"), 6, 30)
    assert np.isnan(wgcna.score_genes(arrays, np.arange(3))).all()


def test_too_many_genes_are_rejected():
    with pytest.raises(InputError, match="at most 40,000 genes"):
        wgcna.derive_arrays(np.zeros((40_001, 4), "f4"), 6, 30)
