"""How many cores can one driver keep busy?

Ray runs on this machine, and the driver batches its jobs as it would for 2,000 cores and 54
tissues. The tasks replay results; the cost of computing those is measured separately.
"""

import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal
from unittest.mock import patch

import numpy as np
import pandas as pd

import distfish
from benchmarks.replay import replay_job
from distfish.engine.delegation import MAX_BATCH_SIZE
from distfish.pipeline import jobs, stages

TISSUE_COUNT = 54
CORE_COUNT = 2000
GO_SET_COUNT = 6036


def simulate_tissue(
    gene_count: int, sample_count: int
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return a simulated tissue, and a fishable and an unfishable bait by kind."""
    truth = distfish.simulate(tissues=1, silent=0, genes=gene_count, samples=sample_count)
    tissue = truth.tissues["tissue_1"]
    others = tissue.index.difference(truth.bait + truth.planted)
    return tissue, {"fishable": truth.bait, "unfishable": list(others[:: gene_count * 9 // 200])}


def measure_worker_seconds(gene_count: int = 20_000) -> dict[str, float]:
    """Return the core-seconds of one pair with default options, after preparation, by kind."""
    tissue, baits = simulate_tissue(gene_count, 400)
    seconds = {}
    with distfish.Session(tissue, engine="threads", workers=1, progress=False) as session:
        for kind, bait in baits.items():
            session.fish(bait, rounds=1, permutations=1)
            fish = partial(session.fish, bait)
            seconds[kind] = min(timeit.repeat(fish, timer=time.process_time, number=1, repeat=3))
    return seconds


def read_cpu_clocks() -> np.ndarray:
    """Return the CPU seconds so far of this process and of this thread, shape (2,)."""
    return np.array([time.process_time(), time.thread_time()])


@contextmanager
def patch_pipeline() -> Iterator[list[np.ndarray]]:
    """Make runs replay their jobs, in the batch sizes of a large cluster.

    Yield a list to which each run appends its CPU clocks when its last job has been committed.
    """
    stage_end_clocks = []
    run_overall_stage = stages.StageRunner.run_overall_stage

    def run_single_jobs(runner: stages.StageRunner) -> None:
        # The overall stage has a 54th as many plans, so on a large cluster each has its own task.
        with patch.object(stages, "choose_batch_size", lambda *_: 1):
            run_overall_stage(runner)
        stage_end_clocks.append(read_cpu_clocks())

    with (
        patch.object(jobs, "run_job", replay_job),
        patch.object(stages, "choose_batch_size", lambda *_: MAX_BATCH_SIZE),
        patch.object(stages.StageRunner, "run_overall_stage", run_single_jobs),
    ):
        yield stage_end_clocks


def measure_driver_seconds(
    engine: Literal["threads", "ray"] = "ray",
    tissue_count: int = TISSUE_COUNT,
    gene_count: int = 20_000,
) -> dict[str, np.ndarray]:
    """Return the driver's CPU seconds for one more pair, by kind of bait, shape (3,).

    The first two values include the pair's part of the overall stage: they are the seconds of all
    threads, and of the main thread. The third is for the overview, after the workers have finished.
    """
    # Few samples suffice, since only the size of the results matters to the driver.
    tissue, baits = simulate_tissue(gene_count, 80)
    tissues = {f"tissue_{index}": tissue for index in range(tissue_count)}
    with (
        distfish.Session(tissues, engine=engine, progress=False) as session,
        patch_pipeline() as stage_end_clocks,
    ):

        def measure_run(kind: str, bait_set_count: int) -> np.ndarray:
            bait_sets = {f"{kind} {index}": baits[kind] for index in range(bait_set_count)}
            with tempfile.TemporaryDirectory() as out:
                start = read_cpu_clocks()
                session.fish(bait_sets, out=out)
                end = stage_end_clocks[-1]
                return np.r_[end - start, (read_cpu_clocks() - end)[0]]

        seconds = {}
        for kind in baits:
            measure_run(kind, 4)  # Prepares the tissues, and computes the results to replay.
            difference = measure_run(kind, 4 * MAX_BATCH_SIZE) - measure_run(kind, MAX_BATCH_SIZE)
            seconds[kind] = difference / (3 * MAX_BATCH_SIZE * tissue_count)
        return seconds


def print_estimates(
    worker_seconds: dict[str, float], driver_seconds: dict[str, np.ndarray]
) -> None:
    """Print the cost of a pair and of GTEx × GO, for several fractions of fishable pairs."""
    pair_count = TISSUE_COUNT * GO_SET_COUNT
    for fraction in (1, 0.3, 0.1, 0):
        weights = {"fishable": fraction, "unfishable": 1 - fraction}
        worker = sum(weight * worker_seconds[kind] for kind, weight in weights.items())
        driver, main_thread, overview = np.sum(
            [weight * driver_seconds[kind] for kind, weight in weights.items()], axis=0
        )
        print(
            f"{fraction:.0%} fishable: a pair takes {worker:.2f} core-seconds, and "
            f"{driver * 1e3:.2f} ms of the driver ({main_thread * 1e3:.2f} of its main thread), "
            f"which can therefore keep {worker / driver:,.0f} cores busy "
            f"({worker / main_thread:,.0f}). GTEx × GO, an estimate: "
            f"{pair_count * worker / 3600:.0f} core-hours, or "
            f"{pair_count * worker / CORE_COUNT / 60:.1f} min on {CORE_COUNT:,} cores; the driver "
            f"needs {pair_count * driver / 60:.1f} core-minutes, and "
            f"{pair_count * overview / 60:.1f} afterwards"
        )


if __name__ == "__main__":
    print_estimates(measure_worker_seconds(), measure_driver_seconds())
