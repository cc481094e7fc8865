"""An atlas of single cells, from its ``.h5ad`` file to discoveries.

``python -m benchmarks.cells [CELLS ...]``; by default 50,000 and 500,000. The larger needs 15 GB in
the temporary directory, and takes longer to simulate than to fish.
"""

import resource
import sys
import tempfile
from pathlib import Path

import h5py
import pandas as pd
from anndata.io import sparse_dataset, write_elem

import distfish
from benchmarks.harness import DISTFISH, run_command
from distfish.simulation import CellModel


def write_h5ad(model: CellModel, path: Path) -> None:
    """Write the cells of `model` to `path`, one chunk at a time."""
    labels: list[pd.DataFrame] = []
    with h5py.File(path, "w") as file:
        for counts, cells in model.generate_blocks():
            if labels:
                sparse_dataset(file["X"]).append(counts)
            else:
                write_elem(file, "X", counts, dataset_kwargs={"indptr_dtype": "int64"})
            labels.append(cells)
        write_elem(file, "obs", pd.concat(labels).astype("category"))
        write_elem(file, "var", pd.DataFrame(index=model.build_gene_names()))


def get_child_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def benchmark_atlas(cell_count: int) -> None:
    """Simulate `cell_count` cells, run `distfish fish`, and print its cost and its recall."""
    model = CellModel(
        cell_count, 25_000, types=20, donors=50, strength=0.5, donor_effect=0.5, seed=1
    )
    bait, planted = model.select_bait_and_planted()
    with tempfile.TemporaryDirectory() as directory:
        path, out = Path(directory, "atlas.h5ad"), Path(directory, "run")
        write_h5ad(model, path)
        start_cpu_seconds = get_child_cpu_seconds()
        cost = run_command(*DISTFISH, "fish", path, "--bait", ",".join(bait), "--out", out)
        print(
            f"{cell_count:,} cells, {path.stat().st_size / 1e9:.1f} GB: {cost.seconds:.0f} s, "
            f"{get_child_cpu_seconds() - start_cpu_seconds:.0f} s of processor time, "
            f"{cost.gigabytes:.1f} GB"
        )
        results = distfish.open_results(out)
        for name, discoveries, list_count in (
            ("In the cell types", results.discoveries, model.types),
            ("In the pool", results.pooled_discoveries, 1),
        ):
            is_planted = discoveries["gene"].isin(planted)
            print(
                f"  {name}: {is_planted.sum()} of {list_count * len(planted)} planted genes, and "
                f"{(~is_planted).sum()} others. The median one holds in "
                f"{discoveries['holds_in_donors'].median():.0f} of {model.donors} donors",
                flush=True,
            )


if __name__ == "__main__":
    for count in sys.argv[1:] or ["50000", "500000"]:
        benchmark_atlas(int(count))
