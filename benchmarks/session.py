"""Latency in a notebook: a new bait's ranking in a warm session, and opening an atlas.

``python -m benchmarks.session [six] [gtex]``. The second writes 7 GB to the temporary directory.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
import xarray as xr

import distfish
from benchmarks.harness import time_call
from distfish.io.gene_sets.baits import read_baits
from tests.support.controls import get_data_directory


def report_latency(name: str, matrix: object, baits: list) -> None:
    """Print the time to open `matrix` and to rank each of `baits`, with and without a session."""
    with distfish.Session(matrix, progress=False) as session:

        def time_ranking(bait: object) -> float:
            return time_call(lambda: session.rank(bait).table("ranking", top=20))

        open_seconds, first_seconds = time_call(lambda: session.tissues), time_ranking(baits[0])
        warm_milliseconds = np.array([time_ranking(bait) for bait in baits[1:]]) * 1000
    cold_seconds = time_call(lambda: distfish.rank(matrix, bait=baits[0], progress=False))
    print(
        f"{name}: opens in {open_seconds:.2f} s; first ranking {first_seconds:.2f} s; then "
        f"{np.median(warm_milliseconds):.0f} ms (median of {len(warm_milliseconds)}, slowest "
        f"{warm_milliseconds.max():.0f}); without a session {cold_seconds:.2f} s"
    )


def benchmark_six_tissues() -> None:
    baits = read_baits(get_data_directory() / "genesets/hallmark_baits.gmt")
    report_latency(
        "Six tissues, from files", get_data_directory() / "tissues", list(baits.values())
    )


def benchmark_gtex_atlas() -> None:
    """Simulate 54 tissues with 17,382 samples in all, and 20,000 expressed genes of 56,200."""
    generator = np.random.default_rng(0)
    genes = [f"G{n}" for n in range(56_200)]
    sizes = np.diff(np.rint(np.linspace(0.06, 1, 55) ** 2 / (1 - 0.06**2) * 17_382)).astype(int)
    with tempfile.TemporaryDirectory() as atlas:
        for index, size in enumerate(sizes):
            values = np.zeros((len(genes), size), np.float32)
            values[:20_000] = 5 + generator.standard_normal((20_000, size), np.float32)
            tissue = pd.DataFrame(values, genes).add_prefix(f"T{index}_")
            distfish.prepare({f"T{index}": tissue}, out=atlas, progress=False)
        print(f"xarray opens the atlas in {time_call(lambda: xr.open_dataset(atlas)):.2f} s")
        baits = [list(generator.choice(genes[:20_000], 20, replace=False)) for _ in range(8)]
        report_latency(
            f"{len(sizes)} tissues, {sizes.sum():,} samples, from an atlas", atlas, baits
        )


PARTS = {"six": benchmark_six_tissues, "gtex": benchmark_gtex_atlas}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
