"""The cell limit is checked from the header: these files have no valid data after it."""

import gzip

import h5py
import pytest

import distfish
from distfish.io.single_cell import matrix


@pytest.mark.parametrize("cell_counts", [[5_000_001], [2_500_000, 2_500_001]])
def test_10x_directory_is_rejected_from_its_headers(tmp_path, cell_counts):
    for index, cell_count in enumerate(cell_counts):
        with gzip.open(tmp_path / f"s{index}_matrix.mtx.gz", "wt") as file:
            file.write(f"%%MatrixMarket matrix coordinate integer general\n%\n9 {cell_count} 1\n")
        for name in ("features", "barcodes"):
            (tmp_path / f"s{index}_{name}.tsv.gz").write_text("not gzip")
    with pytest.raises(distfish.InputError, match="it has 5,000,001 cells"):
        distfish.inspect(tmp_path)


@pytest.mark.parametrize("dataset", ["obs", "obs/_index", "obs/_index/values"])
def test_h5ad_is_rejected_from_the_shape_of_obs(tmp_path, dataset):
    with h5py.File(tmp_path / "cells.h5ad", "w") as file:
        file.create_dataset(dataset, (5_000_001,), "S16")
    with pytest.raises(distfish.InputError, match="it has 5,000,001 cells"):
        distfish.inspect(tmp_path / "cells.h5ad")


def test_text_file_is_rejected_from_its_header(tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "MAX_CELLS", 59)
    rows = [["gene", *(f"cell{index}" for index in range(60))]]
    rows += [[f"G{index}", *"01" * 30] for index in range(300)] + [["cut", "short"]]
    (tmp_path / "cells.csv").write_text("\n".join(map(",".join, rows)))
    with pytest.raises(distfish.InputError, match="it has 60 cells"):
        distfish.inspect(tmp_path / "cells.csv", cells="yes")
