"""Ways to shrink a large cell type, on a module that is too weak for a few thousand cells."""

import time
from typing import Any

import numpy as np

import distfish
from distfish.analyses.fishing.options import SubpoolOptions
from distfish.analyses.fishing.profiles import to_profiles
from distfish.analyses.fishing.rounds import RoundSetup, count_captures
from distfish.atlas.opening import read_tissues
from distfish.core.tissue import TissueFailure
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from distfish.preparation.ranks import normalize_rows

CELL_COUNT = 20_000
GENE_COUNT = 25_000
ROUND_COUNT = 100


def prepare_metacells(cells: object, metacell_count: int) -> tuple:
    """Return the prepared dataset of `cells`, and the CPU seconds that it took."""
    start = time.process_time()
    with read_tissues(cells, ReadOptions(metacells=metacell_count), ()) as (tissue,):
        assert not isinstance(tissue, TissueFailure), tissue
        return tissue.load_expression().get_prepared(
            PreparationOptions()
        ), time.process_time() - start


def compute_cholesky_rows(residuals: np.ndarray) -> np.ndarray:
    """Return rows whose dot products are the correlations among the rows of `residuals`."""
    rows = normalize_rows(residuals, "pearson")
    return np.linalg.cholesky((rows @ rows.T).astype(float))


def report_captures(
    name: str, values: np.ndarray, genes: np.ndarray, truth: Any, preparation_seconds: float
) -> None:
    """Fish in `values`, shape (gene_count, column_count), and print the recall and the cost."""
    profiles = to_profiles(values, "cosine")
    start = time.process_time()
    bait = np.flatnonzero(np.isin(genes, truth.bait))
    setup = RoundSetup(bait, len(values), values.shape[1], SubpoolOptions(), ())
    captured = genes[
        count_captures({"profiles": profiles}, setup, range(ROUND_COUNT)) >= 0.99 * ROUND_COUNT
    ]
    true_count = np.isin(captured, truth.planted).sum()
    print(
        f"  {name}: {true_count} of {len(truth.planted)} planted and {len(captured) - true_count} "
        f"other genes; {preparation_seconds:.1f} s to prepare, {time.process_time() - start:.1f} "
        f"s to fish, {profiles.nbytes / 1e6:.0f} MB",
        flush=True,
    )


def main() -> None:
    for seed, strength in enumerate((0.5, 0.35, 0.25)):
        sizes = {"cells": CELL_COUNT, "genes": GENE_COUNT, "types": 1, "donors": 10}
        truth = distfish.simulate_cells(**sizes, strength=strength, seed=seed)
        unpooled, seconds = prepare_metacells(truth.cells, CELL_COUNT)
        genes = unpooled["gene"].values
        start = time.process_time()
        print(f"Strength {strength}, {len(genes):,} genes kept")
        rows = compute_cholesky_rows(unpooled["residuals"].values)
        report_captures("Genes × genes", rows, genes, truth, seconds + time.process_time() - start)
        del unpooled, rows
        pooled, seconds = prepare_metacells(truth.cells, 2000)
        report_captures(
            "Metacells of alike cells", pooled["residuals"].values, genes, truth, seconds
        )
        report_captures("Metacells of random cells", pooled["mixed"].values, genes, truth, seconds)


if __name__ == "__main__":
    main()
