"""Seconds and peak memory of every feature, through the command line and from Python.

    python -m benchmarks.features [FEATURE ...]

The command line's time is that of a whole process, from a text file. Python's is that of one call
on the same file, in a process that has already made that call on a small file.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import distfish
from benchmarks.harness import DISTFISH, run_command, time_call

SIZES = {
    "small": (3_000, 60),
    "usual": (20_000, 120),
    "10 × samples": (20_000, 1_200),
    "10 × genes": (200_000, 120),
}
METHODS = ["consensus", "mean", "median", "max", "signature", "topomap", "fusion", "wgcna"]
FEATURES: dict[str, tuple[str, dict[str, Any]]] = {
    "reading": ("inspect", {}),
    "preparation": ("prepare", {}),
    "PEER, 25 factors": ("prepare", {"factors": 25, "factor_model": "peer"}),
    "probe": ("probe", {}),
    "fishing": ("fish", {"rounds": 1000}),
    "stability, 1 replicate": ("fish", {"rounds": 250, "stability": True, "replicates": 1}),
    "Gene Recommender": ("recommend", {}),
    **{f"rank {method}": ("rank", {"method": method}) for method in METHODS},
    "rank network": ("rank", {"method": "network", "network": "{}/edges.tsv"}),
    "evaluation": ("evaluate", {"gene_sets": "{}/sets.gmt"}),
    "enrichment": ("enrich", {"gene_sets": "{}/sets.gmt"}),
    "opening results": ("open_results", {}),
    "report": ("report", {}),
}
TOO_LARGE = {("rank wgcna", "10 × genes"), ("rank wgcna", "10 × samples")}
"""Cases that are skipped, because WGCNA's time and memory go to matrices of genes × genes."""


def write_inputs(directory: Path, gene_count: int, sample_count: int) -> None:
    """Create `directory` with a simulated tissue, a bait, gene sets, a network and a stored run."""
    truth = distfish.simulate(tissues=1, silent=0, genes=gene_count, samples=sample_count)
    (table,) = truth.tissues.values()
    directory.mkdir()
    pyarrow.csv.write_csv(
        pa.Table.from_pandas(table.round(3).reset_index()), directory / "tissue.csv"
    )
    (directory / "bait.txt").write_text("\n".join(truth.bait))
    generator = np.random.default_rng(0)
    names = table.index.to_numpy()
    sets = [
        truth.bait + truth.planted,
        *(list(generator.choice(names, 80, False)) for _ in range(19)),
    ]
    lines = ("\t".join([f"set{n}", "", *members]) for n, members in enumerate(sets))
    (directory / "sets.gmt").write_text("\n".join(lines))
    edges = {"a": names.repeat(50), "b": generator.choice(names, 50 * gene_count)}
    tsv_options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="none"
    )
    edges["weight"] = generator.random(50 * gene_count).round(3)
    pyarrow.csv.write_csv(pa.table(edges), directory / "edges.tsv", tsv_options)
    distfish.fish(table, bait=truth.bait, out=directory / "run", rounds=100, progress=False)


def build_arguments(feature: str, directory: Path) -> tuple[str, Path, dict]:
    """Return the function name, input path and options of `feature`, and remove earlier output."""
    function, templates = FEATURES[feature]
    options = {k: v.format(directory) if isinstance(v, str) else v for k, v in templates.items()}
    if function in ("enrich", "open_results", "report"):
        return function, directory / "run", options
    if function not in ("evaluate", "prepare"):
        options["bait"] = directory / "bait.txt"
    if function not in ("inspect", "prepare"):
        shutil.rmtree(options.setdefault("out", directory / "out"), ignore_errors=True)
    return function, directory / "tissue.csv", options


def time_feature(feature: str, directory: Path) -> float:
    """Return the seconds that `feature` takes in this process, on the inputs in `directory`."""
    function, source, options = build_arguments(feature, directory)
    if function == "open_results":
        return time_call(lambda: distfish.open_results(source).to_xarray())
    if function != "prepare":
        return time_call(lambda: getattr(distfish, function)(source, **options))
    from distfish.analyses.fishing.profiles import FishingBuilder
    from distfish.atlas.opening import open_tissues
    from distfish.core.tissue import TissueFailure
    from distfish.options.preparation import PreparationOptions
    from distfish.options.reading import ReadOptions

    with open_tissues(source, ReadOptions(), ()) as (tissue,):
        assert not isinstance(tissue, TissueFailure), tissue
        return time_call(
            lambda: FishingBuilder(PreparationOptions(**options))(tissue.load_expression())
        )


def measure_command(feature: str, directory: Path) -> str:
    """Return the table cell with the seconds of `feature` as a command."""
    function, source, options = build_arguments(feature, directory)
    if function in ("prepare", "open_results"):
        return "-"
    flags = [
        f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in options.items()
    ]
    return f"{run_command(*DISTFISH, function, source, *flags).seconds:.2f}"


def measure_python_call(feature: str, directory: Path) -> str:
    """Return the table cell with the seconds and peak GB of `feature` in a warm Python process."""
    script = (
        "from benchmarks.features import *"
        f"; time_feature({feature!r}, Path({str(directory.parent)!r}, 'small'))"
        f"; print(time_feature({feature!r}, Path({str(directory)!r})))"
    )
    cost = run_command(sys.executable, "-c", script)
    return f"{float(cost.output.split()[-1]):.2f} ({cost.gigabytes:.1f})"


def main() -> None:
    features = [f for f in FEATURES if not sys.argv[1:] or any(word in f for word in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as root:
        directories = {size: Path(root, size) for size in SIZES}
        for size, shape in SIZES.items():
            write_inputs(directories[size], *shape)
        print(f"--help: {min(run_command(*DISTFISH, '--help').seconds for _ in range(5)):.2f} s")
        probe = [*DISTFISH, "probe", directories["small"] / "tissue.csv"]
        probe += ["--bait", directories["small"] / "bait.txt"]
        cold, warm = (
            run_command(*probe, NUMBA_CACHE_DIR=f"{root}/numba").seconds for _ in range(2)
        )
        print(f"first compilation: {cold - warm:.1f} s\n")
        print("| seconds (GB) | command, small | command, usual | " + " | ".join(SIZES) + " |")
        print("| --- " * 7 + "|")
        for feature in features:
            cells = [measure_command(feature, directories[size]) for size in ("small", "usual")]
            cells += [
                "-" if (feature, size) in TOO_LARGE else measure_python_call(feature, directory)
                for size, directory in directories.items()
            ]
            print(f"| {feature} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
