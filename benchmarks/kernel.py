"""Microseconds per sub-pool on one core, beside the NumPy baseline of the test data."""

import runpy
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import time_call
from distfish.analyses.fishing.options import SubpoolOptions
from distfish.analyses.fishing.profiles import FishingBuilder
from distfish.analyses.fishing.rounds import RoundSetup, build_round_tasks, count_captures
from distfish.options.preparation import PreparationOptions
from distfish.preparation.expression import BulkExpression
from tests.support import make_labelled_array
from tests.support.controls import get_data_directory

SHAPES: dict[str, dict[str, Any]] = {
    "120 samples": {"sample_count": 120},
    "400 samples": {},
    "800 samples": {"sample_count": 800},
    "30 samples": {"sample_count": 30},
    "3,000 samples": {"sample_count": 3000},
    "60,000 genes": {"gene_count": 60_000},
    "bait of 5": {"bait_size": 5},
    "bait of 60": {"bait_size": 60},
    "bait of 200": {"bait_size": 200},
    "heavy ties": {"transform": np.round},
    "10% missing": {"transform": lambda v: np.where(v * 1000 % 1 < 0.1, np.nan, v)},
    "no module": {"strength": 0},
    "alpha 20": {"alpha": 20},
    "Pearson": {"correlation": "pearson"},
    "4 eigenvectors, 4 clusters": {"eigenvectors": 4, "clusters": 4},
}


def time_subpool(
    baseline,
    gene_count=20_000,
    sample_count=400,
    bait_size=21,
    strength=1,
    transform=np.asarray,
    **options,
) -> tuple[float, float]:
    """Return the microseconds per sub-pool of `baseline` and of the kernel, on simulated data.

    The baseline always uses Spearman correlation and two clusters, whatever `options` are.
    """
    generator = np.random.default_rng(0)
    settings = SubpoolOptions(**options)
    values = generator.standard_normal((gene_count, sample_count), np.float32)
    values[: bait_size + 59] += strength * generator.standard_normal(sample_count)
    values = transform(values)
    builder = FishingBuilder(PreparationOptions(factors=0), settings.correlation)
    arrays = {"profiles": builder(BulkExpression(make_labelled_array(values)))["profiles"].values}
    setup = RoundSetup(np.arange(bait_size), len(arrays["profiles"]), sample_count, settings, ())
    rounds = build_round_tasks(setup, 1000, 0, None, 0)[0].arguments[1]  # The rounds of one task.
    run_kernel = partial(count_captures, arrays, setup, rounds)
    rows = baseline["unit_ranks"](np.nan_to_num(values))
    run_baseline = partial(baseline["capture_rates"], rows, setup.bait_indices, 1, settings.alpha)
    with threadpool_limits(1):
        best = np.min(
            [(time_call(run_baseline), time_call(run_kernel) / len(rounds)) for _ in range(3)],
            axis=0,
        )
    return tuple(best / setup.count_subpools() * 1e6)


def main() -> None:
    baseline = runpy.run_path(str(get_data_directory().parent / "tools/numpy_baseline.py"))
    print(f"{'shape':28}{'baseline':>10}{'distfish':>10}{'ratio':>7}")
    for name, shape in SHAPES.items():
        baseline_time, kernel_time = time_subpool(baseline, **shape)
        print(
            f"{name:28}{baseline_time:10.0f}{kernel_time:10.1f}{baseline_time / kernel_time:7.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
