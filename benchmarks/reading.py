"""Reading a large table, against bare ``pyarrow.csv``: ratios of time and of peak memory.

    python -m benchmarks.reading [--megabytes 200] [--samples 1000] [--repeats 3]

distfish's time covers everything up to the labelled array: parsing, the copy on disk, its
fingerprint and loading. Each reading has a fresh process, and imports are not counted. Linux only.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow.csv

from distfish.atlas.opening import open_tissues
from distfish.core.tissue import TissueFailure
from distfish.options.reading import ReadOptions

TIME_TARGET, MEMORY_TARGET = 1.3, 3.0


def write_table(path: Path, megabytes: float, sample_count: int) -> int:
    """Write TPM-like values until the file has `megabytes`, and return the number of genes."""
    generator = np.random.default_rng(0)
    gene_count = 0
    row_format = "\t%.6g" * sample_count
    with path.open("w") as file:
        size = file.write("gene" + "".join(f"\tS{n}" for n in range(sample_count)) + "\n")
        while size < megabytes * 1e6:
            size += file.write(
                f"G{gene_count}{row_format % tuple(generator.lognormal(2, 2, sample_count))}\n"
            )
            gene_count += 1
    return gene_count


def read_with_pyarrow(path: Path) -> int:
    tabs = pyarrow.csv.ParseOptions(delimiter="\t")
    return pyarrow.csv.read_csv(path, parse_options=tabs).num_rows


def read_with_distfish(path: Path) -> int:
    with open_tissues(path, ReadOptions(), ["G1", "G2", "G3"]) as (tissue,):
        assert not isinstance(tissue, TissueFailure), tissue
        return len(tissue.load_expression().values)


def _read_memory_bytes(field: str) -> int:
    """Return the memory `field` of /proc/self/status, in bytes."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def _measure_reader(reader: Callable[[Path], int], path: Path) -> tuple[float, float, int, int]:
    """Return the seconds, CPU seconds, peak added bytes and gene count of `reader(path)`."""
    start_bytes, start, start_cpu = (
        _read_memory_bytes("VmRSS"),
        time.perf_counter(),
        time.process_time(),
    )
    gene_count = reader(path)
    seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu
    return seconds, cpu, _read_memory_bytes("VmHWM") - start_bytes, gene_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    runs: dict[Callable[[Path], int], list[list[float]]] = {
        read_with_pyarrow: [],
        read_with_distfish: [],
    }
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor,
    ):
        path = Path(directory, "table.tsv")
        gene_count = write_table(path, options.megabytes, options.samples)
        for reader in list(runs) * options.repeats:
            *measurement, row_count = executor.submit(_measure_reader, reader, path).result()
            if row_count != gene_count:
                raise SystemExit(f"{reader.__name__} read {row_count} of {gene_count} genes.")
            runs[reader].append(measurement)

    array_bytes = 4 * gene_count * options.samples
    medians = (np.median(measurements, axis=0) for measurements in runs.values())
    (
        (pyarrow_seconds, pyarrow_cpu, pyarrow_peak),
        (distfish_seconds, distfish_cpu, distfish_peak),
    ) = medians
    print(f"{gene_count:,} genes × {options.samples:,} samples; medians of {options.repeats} runs")
    print(f"pyarrow.csv  {pyarrow_seconds:6.2f} s  {pyarrow_peak / 1e6:6.0f} MB")
    print(f"distfish     {distfish_seconds:6.2f} s  {distfish_peak / 1e6:6.0f} MB")
    print(f"time: {distfish_seconds / pyarrow_seconds:.2f} × pyarrow.csv (target {TIME_TARGET})")
    print(f"CPU time: {distfish_cpu / pyarrow_cpu:.2f} × pyarrow.csv")
    print(f"memory: {distfish_peak / array_bytes:.2f} × the float32 array (target {MEMORY_TARGET})")


if __name__ == "__main__":
    main()
