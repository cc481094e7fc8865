"""Two workers against one, and Ray against threads."""

import sys
from typing import Any

import distfish
from benchmarks.harness import run_command, time_call
from distfish.simulation import Simulation


def time_sweep(truth: Simulation, engine: Any, worker_count: int) -> float:
    """Return the seconds of a sweep, after the engine has started and has loaded the kernel."""
    with distfish.Session(
        truth.tissues, engine=engine, workers=worker_count, progress=False
    ) as session:
        session.fish(truth.bait, rounds=100)
        return min(
            time_call(lambda: session.fish(truth.bait, rounds=1000, pool="no")) for _ in range(2)
        )


def main() -> None:
    for sample_count in (120, 400, 800):
        script = (
            f"import distfish; t = distfish.simulate(tissues=1, silent=0, genes=20000, "
            f"samples={sample_count}); distfish.fish(t.tissues, bait=t.bait)"
        )
        print(
            f"20,000 × {sample_count}: peak "
            f"{run_command(sys.executable, '-c', script).gigabytes:.2f} GB"
        )
    truth = distfish.simulate(tissues=2, silent=0, genes=20_000, samples=400)
    seconds = {}
    for engine in ("threads", "ray"):
        single_seconds, seconds[engine] = (
            time_sweep(truth, engine, worker_count) for worker_count in (1, 2)
        )
        print(
            f"{engine}: one worker {single_seconds:.2f} s; two are "
            f"{single_seconds / seconds[engine]:.2f} times as fast"
        )
    print(f"Ray takes {seconds['ray'] / seconds['threads']:.3f} times as long as threads")


if __name__ == "__main__":
    main()
