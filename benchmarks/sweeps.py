"""Whole commands against an earlier release, and the time that the pool and Ray add.

``python -m benchmarks.sweeps [--release DIRECTORY] [NAME ...]`` runs ``fish``, ``rank``,
``library``, ``pool`` or ``start``. The directory is a checkout of that release, whose dependencies
must be installed.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import distfish
from benchmarks.harness import DISTFISH, Measurement, run_command
from tests.support.controls import get_data_directory

GO = "genesets/enrichr.GO_Biological_Process_2021.gmt"


def measure_command(
    scratch: Path, *arguments: object, checkout: Path | None = None
) -> tuple[Measurement, float]:
    """Run distfish from `checkout` or from here, and return its cost and the megabytes stored."""
    with tempfile.TemporaryDirectory(dir=scratch) as out, chdir(checkout or "."):
        # `python -m` imports from the working directory first.
        cost = run_command(*DISTFISH, *arguments, "--out", out)
        return cost, sum(path.stat().st_size for path in Path(out).rglob("*")) / 1e6


def compare_releases(scratch: Path, release: Path | None, command: str, bait: Path) -> None:
    """Print the cost of `command` on the six tissues, now and in `release` if there is one."""
    seconds = []
    for checkout in [None, release] if release else [None]:
        small = get_data_directory() / "reference/liver_2121.tsv.gz"
        # Compiles.
        measure_command(scratch, command, small, "--bait", "cholesterol", checkout=checkout)
        cost, megabytes = measure_command(
            scratch, command, get_data_directory() / "tissues", "--bait", bait, checkout=checkout
        )
        seconds.append(cost.seconds)
        print(
            f"{command} {bait.name}, {'the release' if checkout else 'now'}: {cost.seconds:.1f} s, "
            f"{cost.gigabytes:.2f} GB, {megabytes:.0f} MB stored",
            flush=True,
        )
    if release:
        print(f"{seconds[1] / seconds[0]:.1f} times as fast")


def benchmark_fish(scratch: Path, release: Path | None) -> None:
    compare_releases(scratch, release, "fish", get_data_directory() / "genesets/process_baits.gmt")


def benchmark_rank(scratch: Path, release: Path | None) -> None:
    lines = (get_data_directory() / GO).read_text().splitlines()
    bait = scratch / "400_sets.gmt"
    bait.write_text("\n".join(lines[:: len(lines) // 400][:400]))
    compare_releases(scratch, release, "rank", bait)


def benchmark_library(scratch: Path, _release: Path | None) -> None:
    compare_releases(scratch, None, "rank", get_data_directory() / GO)


def benchmark_pool(scratch: Path, _release: Path | None) -> None:
    """Time ten baits of one module, which a third of 54 tissues have, in 20,000 genes × 17,280."""
    sizes = (80, 130, 220, 320, 460, 710)
    truth = distfish.simulate(tissues=54, silent=36, genes=20_000, samples=sizes, planted=100)
    distfish.prepare(truth.tissues, out=scratch / "atlas", progress=False)
    module = truth.bait + truth.planted
    sets = ["\t".join([f"set_{n}", "", *module[n::10]]) for n in range(10)]
    bait = scratch / "ten.gmt"
    bait.write_text("\n".join(sets))
    del truth
    seconds = []
    for name, options in {"Without the pool": ["--pool=no"], "With it": []}.items():
        cost, _megabytes = measure_command(
            scratch, "fish", scratch / "atlas", "--bait", bait, *options
        )
        seconds.append(cost.seconds)
        print(f"{name}: {cost.seconds:.0f} s, {cost.gigabytes:.1f} GB", flush=True)
    print(f"The pool adds {seconds[1] / seconds[0] - 1:.0%}")


def benchmark_startup(scratch: Path, release: Path | None) -> None:
    """Print the seconds of a tiny run on threads, and the seconds that starting Ray adds."""
    small = (
        get_data_directory() / "reference/liver_2121.tsv.gz",
        "--bait",
        "cholesterol",
        "--rounds",
        20,
    )
    for checkout in [None, release] if release else [None]:
        thread_seconds, ray_seconds = (
            min(
                measure_command(scratch, name, *small, checkout=checkout)[0].seconds
                for _ in range(3)
            )
            for name in ("fish", "sweep")
        )
        print(
            f"{'The release' if checkout else 'Now'}: {thread_seconds:.1f} s; Ray adds "
            f"{ray_seconds - thread_seconds:.1f}"
        )


PARTS: dict[str, Callable[[Path, Path | None], None]] = {
    "fish": benchmark_fish,
    "rank": benchmark_rank,
    "library": benchmark_library,
    "pool": benchmark_pool,
    "start": benchmark_startup,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--release", type=Path)
    parser.add_argument("names", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), arguments.release)


if __name__ == "__main__":
    main()
