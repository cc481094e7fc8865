"""Reading single cells from every supported format, with their labels, scales and limits."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.sparse import csc_matrix, csr_matrix, vstack

import distfish
from distfish import InputError
from distfish.atlas.opening import read_tissues
from distfish.io.formats import iter_file_matrices
from distfish.io.single_cell import anndata_layers, matrix, split
from distfish.io.single_cell.tenx import find_tenx_directory, read_tenx_directory
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from tests.io.forms import render_notes


@pytest.fixture(scope="module")
def cells():
    study = distfish.simulate_cells(cells=240, genes=1500, types=2, donors=2).cells
    study.X = csr_matrix(study.X)
    return study


def read_prepared(source, **options):
    """Return the tissue and its prepared dataset for each cell type in ``source``."""
    with read_tissues(source, ReadOptions(**options), ["G00001", "G00002"]) as tissues:
        return {
            tissue.name: (tissue, tissue.load_expression().get_prepared(PreparationOptions()))
            for tissue in tissues
        }


def assert_same_residuals(actual, expected):
    assert actual.keys() == expected.keys()
    for name, (_, prepared) in actual.items():
        assert list(prepared["gene"].values) == list(expected[name][1]["gene"].values)
        np.testing.assert_allclose(prepared["residuals"], expected[name][1]["residuals"], atol=1e-4)


def write_10x_directory(cells, directory, prefix="", version=3):
    """Write Cell Ranger's three files. Version 3 adds an antibody, which is not part of depth."""
    directory.mkdir(exist_ok=True)
    genes = [f"{name}\t{name}" for name in cells.var_names]
    counts = cells.X.T
    if version == 3:
        genes = [f"{line}\tGene Expression" for line in genes] + ["CD3\tCD3\tAntibody Capture"]
        counts = vstack([counts, csr_matrix(1000.0 * np.arange(len(cells))[None])])
    open_file, suffix = (gzip.open, ".gz") if version == 3 else (open, "")
    gene_stem = "features" if version == 3 else "genes"
    for stem, lines in ((gene_stem, genes), ("barcodes", cells.obs_names)):
        with open_file(directory / f"{prefix}{stem}.tsv{suffix}", "wt") as file:
            file.write("\n".join(lines) + "\n")
    with open_file(directory / f"{prefix}matrix.mtx{suffix}", "wb") as file:
        scipy.io.mmwrite(file, counts.astype(int))
    return directory


def write_10x_hdf5(cells, path):
    """Write a Cell Ranger 3 HDF5 file whose first feature is an antibody."""
    counts = csc_matrix(vstack([csr_matrix(np.arange(len(cells))[None]), cells.X.T]))
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = np.array(getattr(counts, name), np.uint32)
        file["matrix/barcodes"] = np.array(cells.obs_names, "S")
        file["matrix/features/id"] = np.array(["CD3", *cells.var_names], "S")
        file["matrix/features/name"] = file["matrix/features/id"]
        feature_types = ["Antibody Capture"] + ["Gene Expression"] * cells.n_vars
        file["matrix/features/feature_type"] = np.array(feature_types, "S")
    return path


def normalise_counts(cells, transform=np.log1p):
    """Return ``transform`` of the counts per 10,000, as a CSR matrix."""
    counts = cells.X.toarray()
    return csr_matrix(
        transform(1e4 * counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
    )


def write_h5ad(cells, directory, values, **slots):
    """Write ``values`` with the annotations of ``cells`` to an .h5ad file, and return its path."""
    path = directory / "cells.h5ad"
    anndata.AnnData(values, cells.obs.copy(), cells.var, **slots).write_h5ad(path)
    return path


def centre_counts(cells):
    """Return dense values of which some are negative, as in scaled data."""
    return cells.X.toarray() - 0.5


LABELLED_FORMATS = {
    "rows": lambda cells, path: write_h5ad(cells, path, cells.X),
    "columns": lambda cells, path: write_h5ad(cells, path, cells.X.tocsc()),
    "dense": lambda cells, path: write_h5ad(cells, path, cells.X.toarray()),
    "backed": lambda cells, path: anndata.read_h5ad(write_h5ad(cells, path, cells.X), backed="r"),
    "logs": lambda cells, path: write_h5ad(cells, path, normalise_counts(cells)),
    "log2": lambda cells, path: write_h5ad(
        cells, path, normalise_counts(cells, lambda x: np.log2(x + 1))
    ),
    "normalised": lambda cells, path: write_h5ad(cells, path, normalise_counts(cells, lambda x: x)),
    "layer": lambda cells, path: write_h5ad(
        cells, path, cells.X.sqrt(), layers={"counts": cells.X}
    ),
    "raw": lambda cells, path: write_h5ad(
        cells, path, centre_counts(cells), raw={"X": normalise_counts(cells), "var": cells.var}
    ),
    "shuffled": lambda cells, path: cells[::-1, ::-1],
}
UNLABELLED_FORMATS = {
    "version 2": lambda cells, path: write_10x_directory(cells, path / "run", version=2),
    "version 3": lambda cells, path: write_10x_directory(cells, path / "run"),
    "named matrix": lambda cells, path: (
        write_10x_directory(cells, path / "run", "a_") / "a_matrix.mtx.gz"
    ),
    "hdf5": lambda cells, path: write_10x_hdf5(cells, path / "run.h5"),
    "frame": lambda cells, path: cells.to_df(),
    "text": lambda cells, path: cells.to_df().T.to_csv(path / "c.csv") or path / "c.csv",
}


@pytest.mark.parametrize("source_format", LABELLED_FORMATS | UNLABELLED_FORMATS)
def test_every_format_gives_the_same_residuals(source_format, cells, tmp_path, monkeypatch):
    expected = read_prepared(cells)
    monkeypatch.setattr(matrix, "MAX_CHUNK_VALUES", 70 * cells.n_vars)
    monkeypatch.setattr(anndata_layers, "_MAX_BUFFERED_VALUES", cells.X.nnz // 2)
    options = {"samples": cells.obs} if source_format in UNLABELLED_FORMATS else {}
    assert_same_residuals(
        read_prepared(
            (LABELLED_FORMATS | UNLABELLED_FORMATS)[source_format](cells, tmp_path), **options
        ),
        expected,
    )


def test_residuals_match_the_documented_formula(cells):
    type_cells = cells[cells.obs["cell_type"] == "type_1"]
    prepared = read_prepared(cells)["type_1"][1].sel(sample=type_cells.obs_names)
    counts = type_cells.X.toarray().astype(float)
    donors = pd.get_dummies(type_cells.obs["donor"]).to_numpy(float)
    depths = counts.sum(axis=1, keepdims=True)
    mean = depths * (donors @ (donors.T @ counts / (donors.T @ depths)))
    residuals = ((counts - mean) / np.sqrt(mean + mean**2 / 100 + 1e-30)).clip(-4, 4)
    design = np.hstack([donors, np.log(depths)])
    residuals -= design @ np.linalg.lstsq(design, residuals)[0]
    is_detected = (counts > 0).mean(axis=0) >= 0.05
    assert list(prepared["gene"].values) == list(type_cells.var_names[is_detected])
    np.testing.assert_allclose(prepared["residuals"], residuals[:, is_detected].T, atol=1e-3)


def test_h5ad_is_read_without_loading_the_whole_file(cells, tmp_path, monkeypatch):
    path = write_h5ad(cells, tmp_path, normalise_counts(cells), layers={"counts": cells.X})
    monkeypatch.delattr(anndata, "read_h5ad")
    tissue, _ = read_prepared(path)["type_1"]
    assert "Read counts; --layer chooses among X, counts." in render_notes(tissue)


def test_barcodes_that_repeat_are_different_cells(cells, tmp_path):
    with pytest.warns(UserWarning, match="not unique"):
        duplicated = anndata.concat([cells, cells], label="batch")
    assert [len(tissue.samples) for tissue, _ in read_prepared(duplicated).values()] == [240, 240]
    with pytest.raises(InputError, match="several cells are named"):
        read_prepared(duplicated, samples=cells.obs)
    for name in ("GSM1_", "GSM2_"):
        write_10x_directory(cells, tmp_path, name)
    ((tissue, prepared),) = read_prepared(tmp_path).values()
    assert tissue.samples[-1].startswith("GSM2_cell_")
    assert np.bincount(prepared["stratum"]).tolist() == [240, 240]


def test_single_cell_files_do_not_affect_a_selected_bulk_file(cells, tmp_path):
    bulk = distfish.simulate(tissues=1, genes=1000, samples=30).tissues["silent_1"]
    bulk.to_csv(tmp_path / "liver.csv")
    write_10x_hdf5(cells, tmp_path / "run.h5")
    write_10x_directory(cells, tmp_path / "run")
    (tmp_path / "broken.h5ad").write_text("no HDF5")
    assert list(read_prepared(tmp_path, tissues="liver")) == ["liver"]


def test_non_invertible_logarithms_are_used_unchanged(cells):
    noisy = cells.copy()
    noisy.X = normalise_counts(cells)
    noisy.X.data *= np.random.default_rng(0).uniform(0.8, 1.2, noisy.X.nnz)
    tissue, prepared = read_prepared(noisy, cells="yes")["type_1"]
    assert "do not lead back to counts" in render_notes(tissue)[0]
    actual = prepared["residuals"].values
    expected = read_prepared(cells)["type_1"][1]["residuals"].values
    correlations = [np.corrcoef(*pair)[0, 1] for pair in zip(actual, expected, strict=True)]
    assert np.median(correlations) > 0.8


def test_libraries_are_detected_from_barcode_suffixes(cells):
    codes = np.random.default_rng(0).choice(list("ACGT"), (len(cells), 16))
    names = [f"{''.join(code)}-{1 + index % 3}" for index, code in enumerate(codes)]
    ((_, prepared),) = read_prepared(cells.to_df().set_axis(names).T).values()
    assert np.bincount(prepared["stratum"]).tolist() == [80, 80, 80]


def test_a_subset_is_split_by_another_label(cells):
    actual = read_prepared(cells, subset="cell_type=type_2", tissue_column="donor")
    expected = cells.obs.query("cell_type == 'type_2' and donor == 'donor_1'").index
    assert set(actual["donor_1"][0].samples) == set(expected)
    assert (
        len(set(read_prepared(cells, tissue_column="donor")["donor_1"][1]["stratum"].values)) == 2
    )
    assert list(read_prepared(cells, tissues="type_2")) == ["type_2"]


def test_covariates_are_removed(cells):
    cells = cells.copy()
    cells.obs["stress"] = np.asarray(cells.X[:, :100].sum(axis=1)).ravel() ** 0.5
    prepared = read_prepared(cells, covariates="stress")["type_1"][1]
    stress = cells.obs["stress"][prepared["sample"].values].to_numpy()
    assert np.abs(prepared["residuals"].values @ stress).max() < 0.01


def test_bulk_counts_with_many_zeros_stay_bulk():
    generator = np.random.default_rng(0)
    counts = generator.poisson(generator.lognormal(-2, 5, (3000, 1)).clip(0, 1e5), (3000, 60))
    table = pd.DataFrame(counts).add_prefix("G", axis=0).add_prefix("S")
    assert (counts == 0).mean() > 0.5
    assert read_prepared(table)["tissue"][1].attrs["units"] == "counts"
    assert read_prepared(anndata.AnnData(table.T))["tissue"][1].attrs["units"] == "counts"
    assert read_prepared(table, cells="yes")["tissue"][1].attrs["units"] == "cells"
    with pytest.raises(InputError, match="is for single cells"):
        read_prepared(table, subset="a=b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "lane"}, "no label 'lane'. The labels are 'cell_type', 'donor'"),
        ({"subset": "type_1"}, "COLUMN=VALUE"),
        ({"subset": "cell_type=T"}, "no cell has 'T' as its cell_type; the values are 'type_1'"),
        ({"min_detection": 1, "tissues": "type_1"}, "detected in enough cells"),
        ({"layer": "counts"}, "no layer 'counts'"),
    ],
)
def test_invalid_options_raise_input_error(cells, options, message):
    with pytest.raises(InputError, match=message):
        read_prepared(cells, **options)


def test_invalid_files_raise_input_error(cells, tmp_path):
    with pytest.raises(InputError, match="negative or missing values"):
        read_prepared(write_h5ad(cells, tmp_path, centre_counts(cells)), cells="yes")
    directory = write_10x_directory(cells, tmp_path / "run", version=2)
    (directory / "barcodes.tsv").write_text("barcode\n" + (directory / "barcodes.tsv").read_text())
    with pytest.raises(InputError, match="240 cells, but its lists have 1,500 and 241"):
        read_prepared(directory)
    (directory / "barcodes.tsv").unlink()
    with pytest.raises(InputError, match=r"no barcodes\.tsv in the directory"):
        read_prepared(directory)
    h5py.File(tmp_path / "other.h5", "w").close()
    with pytest.raises(InputError, match="not a feature-barcode matrix"):
        read_prepared(tmp_path / "other.h5")


def test_empty_droplets_are_rejected(tmp_path):
    counts = scipy.sparse.random(25_000, 200, 0.01, "csr", np.float32, rng=0).ceil()
    with pytest.raises(InputError, match="empty droplets"):
        read_prepared(anndata.AnnData(counts))


def test_limits_are_checked_before_counts_are_read(cells, monkeypatch):
    monkeypatch.delattr(matrix.CellMatrix, "iter_chunks")
    monkeypatch.setattr(split, "MAX_TYPE_CELLS", 100)
    with pytest.raises(InputError, match="type_1 has 120 cells; the limit is 100"):
        read_prepared(cells, tissues="type_1")
    monkeypatch.setattr(matrix, "MAX_CELLS", 200)
    with pytest.raises(InputError, match="240 cells; the limit is 200"):
        read_prepared(cells)


def concat_chunks(cells):
    """Return all chunks of the ``CellMatrix`` ``cells`` as one sparse array."""
    return vstack([rows for _, rows in cells.iter_chunks()])


@pytest.mark.parametrize("name", ["pbmc3k", "kang2k", "kang_donors", "zheng_sorted"])
def test_real_h5ad_matches_anndata(name, data_directory):
    path = data_directory / f"cells/{name}.h5ad"
    expected = anndata.read_h5ad(path)
    for _, load_matrix in iter_file_matrices(path, name, ReadOptions()):
        actual = load_matrix()
        assert not (concat_chunks(actual) != expected.X).nnz
        assert actual.cells.equals(expected.obs)
        assert actual.genes.equals(expected.var)


@pytest.mark.parametrize(
    ("h5_name", "mtx_name", "genome"),
    [("v3", "v3", None), ("v2", "v2", None), ("v2_two_genomes", "v2", "hg19_chr21")],
)
def test_both_formats_of_cell_ranger_agree(h5_name, mtx_name, genome, data_directory):
    directory = data_directory / f"cells/10x_{mtx_name}_mtx"
    expected = scipy.io.mmread(next(directory.glob("matrix.*")), spmatrix=False).T
    mtx_cells = read_tenx_directory(find_tenx_directory(directory))
    assert not (concat_chunks(mtx_cells) != expected).nnz
    for _, load_matrix in iter_file_matrices(
        data_directory / f"cells/10x_{h5_name}.h5", "", ReadOptions(layer=genome)
    ):
        actual = load_matrix()
        assert not (concat_chunks(actual) != expected).nnz
        assert actual.genes.equals(mtx_cells.genes)
        assert list(actual.cells.index) == list(mtx_cells.cells.index)
