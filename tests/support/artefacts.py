"""Simulators of artefacts that real data can have, and a count of the false discoveries."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

import distfish
from distfish.simulation import Simulation

GENE_COUNT = 3000
type Simulator = Callable[[int], Simulation]


def simulate_affected_genes(
    seed: int, **options: Any
) -> tuple[Simulation, pd.DataFrame, list[str]]:
    """Return one simulated tissue, its matrix, and the bait with a tenth of the other genes."""
    truth = distfish.simulate(tissues=1, silent=0, genes=GENE_COUNT, seed=seed, **options)
    matrix = truth.tissues["tissue_1"]
    others = matrix.index.difference(truth.bait + truth.planted)
    affected = np.random.default_rng(seed).choice(others, GENE_COUNT // 10, replace=False)
    return truth, matrix, [*truth.bait, *affected]


def simulate_ties(seed: int, position: str) -> Simulation:
    """Tie 70% of the affected genes' values: at random positions, or the largest at a ceiling."""
    truth, matrix, genes = simulate_affected_genes(
        seed, samples=200, modules=0, confounders=1 + seed % 2
    )
    values = matrix.loc[genes].to_numpy()
    if position == "ceiling":
        matrix.loc[genes] = np.minimum(values, np.quantile(values, 0.3, axis=1, keepdims=True))
    else:
        is_tied = np.random.default_rng(seed).random(values.shape) < 0.7
        matrix.loc[genes] = np.where(is_tied, np.median(values, axis=1, keepdims=True), values)
    return truth


def simulate_batch(seed: int, shift: float, strength: float = 0.75) -> Simulation:
    """Add `shift` to the affected genes in 3 to 6 of 60 samples."""
    truth, matrix, genes = simulate_affected_genes(seed, samples=60, strength=strength)
    matrix.loc[genes, matrix.columns[: 3 + seed % 4]] += shift
    return truth


def simulate_repeated_cohort(seed: int, noise: float) -> Simulation:
    """Give 30 samples again as a second tissue, shuffled, renamed and with added `noise`."""
    truth, matrix, _ = simulate_affected_genes(seed, samples=30)
    generator = np.random.default_rng(seed)
    names = [f"repeat_{index}" for index in generator.permutation(matrix.shape[1])]
    repeated = matrix + generator.normal(0, noise, matrix.shape)
    truth.tissues["tissue_2"] = repeated.set_axis(names, axis=1)
    return truth


def simulate_renamed_donors(seed: int) -> Simulation:
    """Six tissues of the same 60 donors under other names; 30% of the noise is the donor's."""
    truth = distfish.simulate(tissues=6, silent=0, genes=GENE_COUNT, samples=60, seed=seed)
    generator = np.random.default_rng(seed)
    donor_effects = generator.normal(0, np.sqrt(0.3 / 0.7), (GENE_COUNT, 60))
    for matrix in truth.tissues.values():
        matrix += donor_effects.astype(np.float32)
    return truth


def simulate_unnamed_donors(seed: int, noise: float) -> Simulation:
    """One tissue with three samples of each of 40 donors, which differ by added `noise`."""
    truth, matrix, _ = simulate_affected_genes(seed, samples=40)
    generator = np.random.default_rng(seed)
    repeats = [matrix + generator.normal(0, noise, matrix.shape) for _ in range(3)]
    truth.tissues["tissue_1"] = pd.concat(repeats, axis=1, ignore_index=True).add_prefix("sample_")
    return truth


def count_false_discoveries(
    simulator: Simulator, seeds: Iterable[int], **options: Any
) -> tuple[int, int]:
    """Return the false discoveries and all discoveries, of the pool if there is one."""
    false_count = discovery_count = 0
    for seed in seeds:
        truth = simulator(seed)
        is_pooled = len(truth.tissues) > 1
        pool: Literal["only", "no"] = "only" if is_pooled else "no"
        results = distfish.fish(
            truth.tissues, bait=truth.bait, pool=pool, progress=False, **options
        )
        genes = (results.pooled_discoveries if is_pooled else results.discoveries)["gene"]
        false_count += int((~genes.isin(truth.planted + truth.bait)).sum())
        discovery_count += len(genes)
    return false_count, discovery_count
