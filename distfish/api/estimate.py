"""``distfish.estimate``: the work, time and memory of fishing, without running it."""

import time
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.fishing.options import FishOptions
from distfish.analyses.fishing.plans import count_max_rounds
from distfish.analyses.fishing.pooling.weighted_rounds import PoolSetup
from distfish.analyses.fishing.profiles import to_profiles
from distfish.analyses.fishing.rounds import SUBPOOL_BATCH_SIZE, RoundSampler, RoundSetup
from distfish.api.signatures import type_matrix_function
from distfish.core.limits import MAX_BAIT, MIN_BAIT
from distfish.core.schemas import OVERALL
from distfish.core.tissue import TissueFailure
from distfish.engine.resources import get_core_limit
from distfish.io.gene_sets.baits import read_baits
from distfish.options.inputs import Matrix
from distfish.pipeline.context import open_validated_context
from distfish.pipeline.pool import POOL_BYTES_PER_VALUE

_TRIAL_GENE_COUNT = 1000
_COLUMNS = "bait_set tissue status samples genes baits_found baits subpools core_seconds memory_gb"


@type_matrix_function(FishOptions)
def estimate(matrix: Matrix, **options: Any) -> pd.DataFrame:
    """Estimate the time and memory of `fish` or `sweep`, without running it.

    The amount of work is an upper bound, which assumes that every gene is expressed and the bait is
    fishable in every tissue. The time is extrapolated from a short trial on this machine.

    Returns
    -------
    pandas.DataFrame
        One row per ``bait_set`` and ``tissue``, with the pool of all tissues as ``all``. The other
        columns are ``status``, ``samples``, ``genes``, ``baits_found``, ``baits``, ``subpools``,
        ``core_seconds`` and ``memory_gb``. ``attrs["cores"]`` is the number of cores that a run on
        this machine would use.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.

    See Also
    --------
    inspect : Describe how the matrix is read.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=1020, samples=60)
    >>> distfish.estimate(data.tissues, bait=data.bait, rounds=100)["baits_found"].tolist()
    [20]
    """
    settings = FishOptions.parse(options)
    round_count = sum(count_max_rounds(settings))

    @cache
    def time_subpool(bait_count: int, candidate_count: int, sample_count: int) -> float:
        """Return the seconds to cluster a bait with one group of candidates, on random values."""
        gene_count = bait_count + candidate_count
        values = np.random.default_rng(0).random((gene_count, sample_count), np.float32)
        setup = RoundSetup(np.arange(bait_count), gene_count, sample_count, settings, ())
        sampler = RoundSampler({"profiles": to_profiles(values, "pearson")}, setup)
        sampler.run_rounds(range(1))  # Loads the kernel.
        trial_count = SUBPOOL_BATCH_SIZE * (1 + _TRIAL_GENE_COUNT // gene_count)
        start = time.perf_counter()
        sampler.run_rounds(range(trial_count))
        return (time.perf_counter() - start) / trial_count

    def estimate_cost(
        setup_class: type[RoundSetup], bait_count: int, gene_count: int, sample_count: int
    ) -> tuple[int, float]:
        """Return the number of sub-pools clustered in all rounds, and their time in core-seconds.

        The counts describe one bait set in one dataset. ``setup_class`` selects a single tissue or
        the pool.
        """
        setup = setup_class(np.arange(bait_count), gene_count, sample_count, settings, ())
        subpool_size = (gene_count - bait_count) // setup.count_subpools()
        subpool_count = setup.count_subpools() * round_count
        return subpool_count, subpool_count * time_subpool(
            bait_count, subpool_size, setup.column_count
        )

    rows = []
    with open_validated_context(matrix, read_baits(settings.bait), settings) as context:
        for result in context.tissues:
            tissue = result.tissue if isinstance(result, TissueFailure) else result
            gene_count, sample_count = tissue.gene_count if tissue else 0, result.sample_count
            memory_gb = tissue.peak_bytes / 1e9 if tissue else 0.0
            for name, bait in context.bait_sets.items():
                match_count = len(tissue.index.match_bait(bait).rows) if tissue else 0
                status = "ready" if match_count >= MIN_BAIT and len(bait) <= MAX_BAIT else "skipped"
                if isinstance(result, TissueFailure):
                    status = result.status.value
                cost = (0, 0.0)
                if status == "ready" and settings.pool != "only":
                    cost = estimate_cost(RoundSetup, match_count, gene_count, sample_count)
                counts = (sample_count, gene_count, match_count, len(bait))
                rows.append((name, result.name, status, *counts, *cost, memory_gb))
        if len(context.ready_tissues) > 1 and settings.pool != "no":
            sample_count = sum(len(tissue.samples) for tissue in context.ready_tissues)
            gene_count = max(tissue.gene_count for tissue in context.ready_tissues)
            memory_gb = POOL_BYTES_PER_VALUE * gene_count * sample_count / 1e9
            for name, bait in context.bait_sets.items():
                match_count = max(
                    len(tissue.index.match_bait(bait).rows) for tissue in context.ready_tissues
                )
                if match_count >= MIN_BAIT and len(bait) <= MAX_BAIT:
                    cost = estimate_cost(PoolSetup, match_count, gene_count, sample_count)
                    counts = (sample_count, gene_count, match_count, len(bait))
                    rows.append((name, OVERALL, "ready", *counts, *cost, memory_gb))
    table = pd.DataFrame(rows, columns=_COLUMNS.split())
    table.attrs["cores"] = settings.workers or get_core_limit()
    return table
