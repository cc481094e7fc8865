"""Time the opening of a simulated sweep of 5,000 bait sets in 50 tissues.

The store writes it, from copies of two real pairs. One pair in twenty is fishable, with 100 genes.
"""

import argparse
import tempfile
from typing import Any

import numpy as np
import pandas as pd

import distfish
from benchmarks.harness import time_call
from distfish.analyses.fishing.schemas import TABLES
from distfish.store.directory import StorageDirectory
from distfish.store.run import open_run


def write_run(out: str, bait_sets: list[str], tissues: list[str]) -> None:
    """Store a run of `bait_sets` in `tissues` at `out`, from copies of two real pairs."""
    truth = distfish.simulate(tissues=2, silent=1, genes=1000)
    template = distfish.fish(truth.tissues, bait=truth.bait, rounds=20, progress=False)
    unfishable, fishable = (
        {
            name: template.table(name, tissue=tissue).drop(columns=["bait_set", "tissue"]).head(100)
            for name in ("tissues", "cfr", "bait", "bait_correlations", "embedding")
        }
        for tissue in ("silent_2", "tissue_1")
    )
    generator = np.random.default_rng(0)
    manifest = template.run | {
        "tissues": dict.fromkeys(tissues, ""),
        "bait_sets": {
            name: [f"GENE{n}" for n in generator.integers(20_000, size=100)] for name in bait_sets
        },
    }
    with open_run(StorageDirectory(out), manifest, TABLES) as writer:
        for column, tissue in enumerate(tissues):
            for row, bait_set in enumerate(bait_sets):
                writer.commit(
                    "pairs", {(bait_set, tissue): unfishable if (row + column) % 20 else fishable}
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bait-sets", type=int, default=5000)
    parser.add_argument("--tissues", type=int, default=50)
    arguments = parser.parse_args()
    bait_sets = [f"set_{n}" for n in range(arguments.bait_sets)]
    tissues = [f"tissue_{n}" for n in range(arguments.tissues)]
    pair: dict[str, Any] = {"bait_set": bait_sets[0], "tissue": tissues[0]}
    with tempfile.TemporaryDirectory() as out:
        seconds = {
            "writing": time_call(lambda: write_run(out, bait_sets, tissues)),
            "print(open_results(...))": time_call(lambda: str(distfish.open_results(out))),
            "one pair's genes": time_call(lambda: distfish.open_results(out).table("cfr", **pair)),
        }
        batch_count = len(distfish.open_results(out).run["batches"])
    print(f"{len(bait_sets) * len(tissues):,} pairs in {batch_count} batches; seconds:")
    print(pd.Series(seconds).round(2).to_string())


if __name__ == "__main__":
    main()
