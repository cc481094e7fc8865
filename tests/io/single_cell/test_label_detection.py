"""Sample labels under unfamiliar names, and cell states that must not be mistaken for them."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import svds

import distfish

FAST_OPTIONS = {"rounds": 100, "progress": False}
PHASE_GENES = {
    "S": "MCM5 PCNA TYMS FEN1 MCM2 MCM4 RRM1 UNG MCM6 HELLS RFC2 RPA2 NASP GMNN SLBP USP1",
    "G2M": "HMGB2 NUSAP1 TOP2A CKS2 CKS1B MKI67 TMPO TACC3 SMC4 ANP32E TUBB4B LBR CKAP5 CBX5",
}


def shuffle_cells(cells):
    return cells[np.random.default_rng(0).permutation(len(cells))].copy()


def normalise_counts(cells):
    """Return log(1 + counts per 10,000) as a dense array of cells × genes."""
    counts = cells.X.toarray()
    return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))


def cluster_cells(cells, cluster_count):
    """Return each cell's k-means cluster on the top principal components."""
    values = normalise_counts(cells)
    values = values[:, np.argsort(-values.var(axis=0))[:1000]]
    vectors, singular_values, _ = svds(
        (values - values.mean(axis=0)) / values.std(axis=0), 10, rng=0
    )
    return kmeans2((vectors * singular_values).astype(float), cluster_count, minit="++", rng=0)[1]


def list_labels(cells, **options):
    """Return the labels that the notes report as used, and as not used."""
    notes = distfish.inspect(cells, **options).notes

    def find_labels(marker):
        label_lists = (
            note.partition(marker)[2].partition(". ")[0] for note in notes if marker in note
        )
        return {name for names in label_lists for name in names.split(", ")}

    return find_labels("were used as samples: "), find_labels("were not used as samples: ")


def simulate_unlabelled_donors(seed, strength):
    """Return a shuffled study whose donors are integers in a column with an unfamiliar name."""
    study = distfish.simulate_cells(
        cells=1200, genes=2000, types=1, donors=12, strength=strength, donor_effect=1, seed=seed
    )
    study.cells.obs["pt"] = pd.factorize(study.cells.obs.pop("donor"))[0]
    study.cells.obs["condition"] = np.where(study.cells.obs["pt"] % 2, "ctrl", "stim")
    return study._replace(cells=shuffle_cells(study.cells))


@pytest.mark.slow
def test_unlabelled_donors_give_few_false_discoveries():
    true_count = false_count = 0
    for seed in range(10):
        cells, bait, _ = simulate_unlabelled_donors(seed, strength=0)
        assert distfish.fish(cells, bait=bait, **FAST_OPTIONS).discoveries.empty
        cells, bait, planted = simulate_unlabelled_donors(seed, strength=0.6)
        is_planted = (
            distfish.fish(cells, bait=bait, **FAST_OPTIONS).discoveries["gene"].isin(planted)
        )
        true_count += is_planted.sum()
        false_count += (~is_planted).sum()
    assert true_count > 200
    assert false_count <= 0.08 * (true_count + false_count)


def test_integer_donors_are_used_and_states_are_only_reported():
    cells, bait, planted = simulate_unlabelled_donors(seed=0, strength=0.9)
    activity = normalise_counts(cells)[:, cells.var_names.isin(bait + planted)].mean(axis=1)
    cells.obs["state"] = pd.qcut(activity, 3, labels=False)
    cells.obs["n_genes"] = np.diff(cells.X.indptr)
    cells.obs["lists"] = [[0]] * len(cells)
    cells.obs["rare"] = pd.array([True, None] + [False] * (len(cells) - 2), "boolean")
    assert list_labels(cells) == ({"pt"}, {"state"})
    assert list_labels(cells, within="condition") == (set(), {"pt", "state"})
    assert list_labels(cells, across_samples=True) == (set(), set())


def test_donors_are_detected_in_the_sample_table():
    cells = simulate_unlabelled_donors(seed=1, strength=0).cells
    table = cells.obs.pop("pt").to_frame()
    assert list_labels(cells, samples=table) == ({"pt"}, set())


def test_clusters_of_one_donor_are_not_used():
    cells = distfish.simulate_cells(cells=1200, genes=2000, types=1, donors=1, strength=0.9).cells
    cells.obs["group"] = cluster_cells(cells, 8)
    assert list_labels(cells) == (set(), {"group"})


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_real_sample_labels_are_detected_under_unfamiliar_names(data_directory, is_shuffled):
    cells = anndata.read_h5ad(data_directory / "cells/kang_donors.h5ad")
    cells.obs = cells.obs[["cell_type", "donor", "condition"]].set_axis(
        ["cell_type", "pt", "arm"], axis=1
    )
    cells.obs_names = [f"cell_{index}" for index in range(len(cells))]
    cells = shuffle_cells(cells) if is_shuffled else cells
    assert list_labels(cells, tissues="B cells")[0] == {"pt", "arm"}


@pytest.mark.slow
def test_real_clusters_and_phases_are_not_used(data_directory):
    cells = anndata.read_h5ad(data_directory / "cells/pbmc3k.h5ad")
    values = normalise_counts(cells)
    values -= values.mean(axis=0)
    scores = {
        phase: values[:, cells.var_names.isin(genes.split())].mean(axis=1)
        for phase, genes in PHASE_GENES.items()
    }
    cells.obs["x"] = pd.DataFrame(scores).assign(G1=0.0).idxmax(axis=1).to_numpy()
    cells.obs["y"] = cluster_cells(cells, 15)
    for type_column in ("cell_type", "annotation"):
        cells.obs = cells.obs.rename(columns={"cell_type": type_column})
        used, unused = list_labels(cells)
        assert used == set()
        assert "y" in unused
