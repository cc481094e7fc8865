"""Single cells: known gene sets in real counts, and negative controls.

``python -m benchmarks.cell_truth [tasks] [depth] [samples] [halves] [random]``.
"""

import sys
from typing import Any

import anndata
import numpy as np
import pandas as pd

import distfish
from tests.support.cells import (
    BAITS,
    TASKS,
    make_abundance_baits,
    read_cell_types,
    score_known_sets,
    simulate_null_counts,
)
from tests.support.controls import get_data_directory

QUIET: dict[str, Any] = {"progress": False}


def report_precision() -> None:
    """Print the average precision of fishing and ranking on the known gene sets."""
    for options in ({}, {"across_samples": True}, {"metacells": 100}):
        table = pd.DataFrame(score_known_sets(**options))
        print(options or "By default", table.round(3).to_string(index=False), sep="\n")
        print("Mean:", table[["fishing", "rank"]].mean().round(3).to_dict(), flush=True)


def report_depth_control() -> None:
    """Print how many baits are fishable in counts that vary only by sequencing depth."""
    cases: list[tuple[str, list[str], dict[str, Any]]] = [
        ("pbmc3k", ["CD14+ Mono"], {}),
        ("zheng_sorted", ["T cell"], {}),
        ("zheng_sorted", ["T cell"], {"metacells": 200}),
    ]
    for dataset, cell_types, options in cases:
        cells = read_cell_types(dataset, cell_types)
        cells = simulate_null_counts(cells, np.zeros(len(cells)))
        status = distfish.fish(
            cells, bait=make_abundance_baits(cells, 32), **QUIET, **options
        ).tissues
        print(
            f"Depth only, {cell_types[0]} {options}: {status['fishable'].sum()} of 32 are fishable"
        )


def report_sample_control() -> None:
    """Print the discoveries in counts that vary only by depth, sample and cell type."""
    options: dict[str, Any]
    for dataset, column in (("kang_donors", "sample"), ("kang2k", "condition")):
        cells: Any = anndata.read_h5ad(get_data_directory() / f"cells/{dataset}.h5ad")
        cells = simulate_null_counts(
            cells, cells.obs[[column, "cell_type"]].astype(str).sum(axis=1).to_numpy()
        )
        for options in ({}, {"metacells": 100}, {"across_samples": True}):
            results = distfish.fish(cells, bait=BAITS["interferon"].split(), **QUIET, **options)
            print(
                f"Samples only, {dataset} {options}: {results.tissues['discoveries'].sum()} "
                f"discoveries in the types, {results.bait_sets['discoveries'].item()} in the pool"
            )


def report_split_control() -> None:
    """Compare a random third of each cell type with the rest, where nothing should differ."""
    tested_contrasts = []
    for seed, (dataset, cell_types, bait_sets) in enumerate(TASKS * 6):
        cells = read_cell_types(dataset, cell_types)
        cells.obs["part"] = np.random.default_rng(seed).choice(["a", "b", "b"], len(cells))
        baits = {bait_set: BAITS[bait_set].split() for bait_set in bait_sets}
        contrasts = distfish.compare(cells, bait=baits, tissue_column="part", **QUIET).contrasts
        tested_contrasts.append(contrasts[contrasts["tested"] > 0])
    table = pd.concat(tested_contrasts)
    changed = table[["gained", "lost", "reversed"]].sum(axis=1)
    print(
        f"Random parts: {changed.sum()} genes differ, in {(changed > 0).sum()} of {len(table)} "
        f"contrasts; tightness differs in {(table['p_value'] <= 0.05).sum()}"
    )


def report_random_baits() -> None:
    """Print how many random baits are reported as coherent."""
    verdicts = []
    for seed, (dataset, cell_types, _) in enumerate(TASKS):
        cells = read_cell_types(dataset, cell_types)
        generator = np.random.default_rng(seed)
        genes = cells.var_names[np.asarray((cells.X > 0).mean(axis=0)).ravel() >= 0.06]
        baits = {f"random {n}": list(generator.choice(genes, 8, replace=False)) for n in range(50)}
        verdicts += distfish.rank(cells, bait=baits, **QUIET).bait_sets["coherent"].tolist()
    print(f"Random baits: {sum(verdicts)} of {len(verdicts)} are coherent")


PARTS = {
    "tasks": report_precision,
    "depth": report_depth_control,
    "samples": report_sample_control,
    "halves": report_split_control,
    "random": report_random_baits,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
