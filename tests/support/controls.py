"""The real test cohorts, and negative controls: random lists, random halves, repeated donors."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import distfish

LIVER = "liver/GSE135251_log2cpm_centred.tsv.gz"


def get_data_directory() -> Path:
    """Return the directory of the test data, and exit if `DISTFISH_TEST_DATA` is not set."""
    if "DISTFISH_TEST_DATA" not in os.environ:
        raise SystemExit("This needs the test data: set DISTFISH_TEST_DATA.")
    return Path(os.environ["DISTFISH_TEST_DATA"]).resolve()


def read_test_matrix(path: Path) -> pd.DataFrame:
    """Return the genes × samples matrix of a tab-separated file of the test data."""
    values = pd.read_csv(path, sep="\t", index_col=0, keep_default_na=False, na_values=["", "NA"])
    return values.drop(columns="Entrez_Gene_Id", errors="ignore")


def draw_random_lists(genes: pd.Index, sizes: list[int], seed: int) -> dict[str, list[str]]:
    """Return a random list of `genes` for each of `sizes`, by name."""
    generator = np.random.default_rng(seed)
    return {
        f"random_{n}": list(generator.choice(genes, size, replace=False))
        for n, size in enumerate(sizes)
    }


def split_samples(cohort: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    """Split the samples (columns) of `cohort` into two random halves, by tissue name."""
    shuffled = cohort.sample(frac=1, axis=1, random_state=seed)
    return {"one": shuffled.iloc[:, ::2], "other": shuffled.iloc[:, 1::2]}


def measure_repeated_donor_fdr(
    donor_count: int, noise: float, seed: int, has_donor_column: bool
) -> float:
    """Return the false fraction of the genes at q ≤ 0.05, with three samples of each donor.

    A donor's samples differ by Gaussian noise of standard deviation `noise`.
    """
    truth = distfish.simulate(tissues=1, silent=0, genes=4000, samples=donor_count, seed=seed)
    donors = truth.tissues["tissue_1"]
    generator = np.random.default_rng(seed)
    matrix = pd.concat(
        [(donors + generator.normal(0, noise, donors.shape)).add_suffix(f"_{n}") for n in "abc"],
        axis=1,
    )
    sample_table = pd.DataFrame({"sample": matrix.columns, "donor": np.tile(donors.columns, 3)})
    options: dict[str, Any] = {"merge_samples": False}
    if has_donor_column:
        options = {"samples": sample_table, "donor_column": "donor"}
    cfr = distfish.fish(matrix, bait=truth.bait, rounds=200, progress=False, **options).cfr
    significant = cfr["gene"][cfr["q_value"] <= 0.05]
    return (~significant.isin(truth.planted)).sum() / max(1, len(significant))
