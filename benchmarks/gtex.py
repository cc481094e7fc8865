"""A sweep of a simulated file of GTEx v8's shape, on Ray: time, and memory of all processes.

    python -m benchmarks.gtex [--rounds 100] [--directory DIR]

It needs 6 GB of disk. The file is kept in DIR, if one is given.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import DISTFISH, run_command

GENE_COUNT = 56_200
SAMPLE_COUNT = 17_382
TISSUE_COUNT = 54
EXPRESSED_COUNT = 20_000
MODULE_COUNT = 10


def write_gtex(directory: Path) -> None:
    """Write `gtex.gct.gz`, with four-digit read counts, and `samples.txt` to `directory`.

    Ten modules of 80 genes come first, and the unexpressed genes last.
    """
    generator = np.random.default_rng(0)
    sizes = np.linspace(4, 803, TISSUE_COUNT) ** 1.4
    tissue_indices = generator.choice(TISSUE_COUNT, SAMPLE_COUNT, p=sizes / sizes.sum())
    tissue_indices[:TISSUE_COUNT] = range(TISSUE_COUNT)  # No tissue may be empty.
    samples = [f"GTEX-{n:05}" for n in range(SAMPLE_COUNT)]
    table = pd.DataFrame({"SAMPID": samples, "SMTSD": [f"Tissue {n:02}" for n in tissue_indices]})
    table.to_csv(directory / "samples.txt", sep="\t", index=False)
    activities = generator.standard_normal((MODULE_COUNT, SAMPLE_COUNT), np.float32)
    fields = np.frombuffer(b"".join(b"\t%04d" % n for n in range(10_000)), "V5")
    with gzip.open(directory / "gtex.gct.gz", "wb", compresslevel=2) as file:
        header = "\t".join(["Name", "Description", *samples])
        file.write(f"#1.2\n{GENE_COUNT}\t{SAMPLE_COUNT}\n{header}\n".encode())
        for gene in range(GENE_COUNT):
            if gene < EXPRESSED_COUNT:
                logs = generator.standard_normal(SAMPLE_COUNT, np.float32)
                logs += activities[gene // 80] if gene < 80 * MODULE_COUNT else 0
                counts = np.exp(6.5 + 0.4 * logs).clip(0, 9999).astype(int)
            else:
                counts = np.zeros(SAMPLE_COUNT, int)
                counts[generator.integers(SAMPLE_COUNT, size=200)] = 1
            file.write(b"ENSG%011d.1\tG%d%b\n" % (gene, gene, fields[counts].tobytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", default=100)
    parser.add_argument("--directory", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = options.directory or Path(scratch)
        if not (directory / "gtex.gct.gz").exists():
            write_gtex(directory)
        for set_count in (1, MODULE_COUNT):
            baits = Path(scratch, "baits.gmt")
            members = ([f"G{80 * n + gene}" for gene in range(21)] for n in range(set_count))
            baits.write_text("\n".join("\t".join([genes[0], "", *genes]) for genes in members))
            inputs = [
                directory / "gtex.gct.gz",
                "--samples",
                directory / "samples.txt",
                "--bait",
                baits,
            ]
            out = ["--out", Path(scratch, str(set_count)), "--rounds", options.rounds]
            cost = run_command(*DISTFISH, "sweep", "--pool=no", *inputs, *out)
            outcome = next(line for line in cost.output.splitlines() if line.startswith("distfish"))
            print(
                f"{set_count} bait sets: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB; {outcome}",
                flush=True,
            )


if __name__ == "__main__":
    main()
