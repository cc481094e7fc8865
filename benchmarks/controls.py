"""Negative controls, beside positive ones: how often does distfish report a result in each?

``python -m benchmarks.controls [NAME ...]`` runs ``cores``, ``halves``, ``donors`` or ``verdicts``.
"""

import itertools
import sys
from typing import Any

import numpy as np
import pandas as pd

import distfish
from tests.support.controls import (
    LIVER,
    draw_random_lists,
    get_data_directory,
    measure_repeated_donor_fdr,
    read_test_matrix,
    split_samples,
)

QUIET: dict[str, Any] = {"progress": False}


def report_cores() -> None:
    """Print how often a core is found in random lists, Hallmark sets and a GO term."""
    fishable = []
    cohorts = [LIVER, *(f"tissues/{name}.txt.gz" for name in ("kidney", "thyroid", "uterus"))]
    for seed, name in enumerate(cohorts, 100):
        cohort = read_test_matrix(get_data_directory() / name)
        lists = draw_random_lists(cohort.index, np.linspace(20, 300, 100, dtype=int).tolist(), seed)
        results = distfish.probe(cohort, bait=lists, find_bait=True, **QUIET)
        fishable += results.tissues["fishable"].tolist()
    print(f"Random lists that are fishable with --find-bait: {sum(fishable)} of {len(fishable)}")
    sets = get_data_directory() / "genesets/h.all.v7.0.symbols.gmt"
    status = distfish.probe(
        get_data_directory() / LIVER, bait=sets, find_bait=True, **QUIET
    ).tissues
    print(f"Hallmark sets with a core: {status['core_p_value'].count()} of {len(status)}")
    term = get_data_directory() / "genesets/cholesterol_metabolic_process.txt"
    core = distfish.probe(get_data_directory() / LIVER, bait=term, **QUIET).subsets.query(
        "subset == 1"
    )["gene"]
    paper_bait = pd.read_csv(get_data_directory() / "genesets/cholesterol_bait.tsv", sep="\t")[
        "symbol"
    ]
    print(f"The GO term's core: {len(core)} genes, {core.isin(paper_bait).sum()} of the paper's 21")


def report_random_halves() -> None:
    """Print the patterns across tissues in random halves of a cohort, and in two real tissues."""
    baits = ["cholesterol", get_data_directory() / "genesets/process_baits.gmt"]
    cohorts = [
        read_test_matrix(get_data_directory() / n)
        for n in (LIVER, "tissues/breast.txt.gz", "tissues/uterus.txt.gz")
    ]
    genes = pd.concat(
        distfish.fish(
            split_samples(cohort, seed), bait=baits, rounds=100, pool="no", whole_bait=True, **QUIET
        ).across_tissues()
        for seed, cohort in zip(range(10), itertools.cycle(cohorts))
    )
    print("Ten random splits:", genes["pattern"].value_counts().to_dict())
    pair = [get_data_directory() / LIVER, get_data_directory() / "tissues/breast.txt.gz"]
    genes = distfish.fish(pair, bait="cholesterol", **QUIET).across_tissues()
    print("GSE135251 and breast:", genes["pattern"].value_counts().to_dict())


def report_repeated_donors() -> None:
    """Print the false fraction of significant genes when each donor has three samples."""
    settings = list(itertools.product((40, 80, 160), (0.3, 0.6, 1.0), range(2)))
    for has_donor_column in (True, False):
        shares = [
            measure_repeated_donor_fdr(donor_count, noise, seed, has_donor_column)
            for seed, (donor_count, noise, _) in enumerate(settings)
        ]
        condition = "with --donor-column" if has_donor_column else "with unnamed donors"
        print(f"False share in {len(shares)} simulations, {condition}: {np.mean(shares):.3f}")


def report_coherence() -> None:
    """Print how many real and random baits are reported as coherent."""
    liver = read_test_matrix(get_data_directory() / "tissues/liver.txt.gz")
    medians = [
        read_test_matrix(path).median(axis=1)
        for path in sorted(get_data_directory().glob("tissues/*"))
    ]
    abundant = pd.concat(medians, axis=1).min(axis=1).nlargest(1500).index
    for name, baits in {
        "Hallmark baits": get_data_directory() / "genesets/hallmark_baits.gmt",
        "Process baits": get_data_directory() / "genesets/process_baits.gmt",
        "Random baits": draw_random_lists(liver.index, [10, 20, 40, 80] * 50, 200),
        "Random baits of genes that are abundant in every tissue": draw_random_lists(
            abundant, [10, 20, 40, 80] * 50, 201
        ),
    }.items():
        coherent = distfish.rank(get_data_directory() / "tissues", bait=baits, **QUIET).bait_sets[
            "coherent"
        ]
        print(f"{name}: {coherent.sum()} of {len(coherent)} coherent")


PARTS = {
    "cores": report_cores,
    "halves": report_random_halves,
    "donors": report_repeated_donors,
    "verdicts": report_coherence,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
