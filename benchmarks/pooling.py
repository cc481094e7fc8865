"""How often pooled fishing gives discoveries, and how often they are false.

``python -m benchmarks.pooling [--rounds=N] [NAME ...]`` runs ``answers``, ``random``,
``simulations``, ``permuted``, ``holding`` or ``folded``.
"""

import itertools
import sys
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import distfish
from distfish.analyses.fishing.pooling import builder, weighted_rounds
from distfish.simulation import Simulation
from tests.support.controls import draw_random_lists, get_data_directory, read_test_matrix

OPTIONS: dict[str, Any] = {"progress": False, "pool": "only"}
OPTIONS |= dict(
    argument[2:].split("=") for argument in sys.argv if argument.startswith("--rounds=")
)


def read_gene_sets(name: str) -> dict[str, list[str]]:
    """Return the gene sets of the test data's GMT file `name`."""
    lines = (get_data_directory() / f"genesets/{name}.gmt").read_text().splitlines()
    return {fields[0]: fields[2:] for fields in (line.split("\t") for line in lines)}


def read_six_tissues() -> dict[str, pd.DataFrame]:
    return {
        path.name.split(".")[0]: read_test_matrix(path)
        for path in sorted(get_data_directory().glob("tissues/*"))
    }


def report_discoveries(name: str, matrix: object, baits: dict[str, list[str]]) -> None:
    """Fish `baits` in the pool of `matrix`, and print how many have discoveries."""
    sets = distfish.fish(matrix, bait=baits, **OPTIONS).bait_sets
    has_discoveries, has_core = sets["discoveries"] > 0, sets["core"] != ""
    is_ranked_only = sets["coherent"] & ~sets["fishable"] & ~has_core
    print(
        f"{name}: {has_discoveries.sum()} of {len(sets)} have discoveries, "
        f"{(has_discoveries & has_core).sum()} by their core; {sets['fishable'].sum()} are "
        f"fishable whole, and {is_ranked_only.sum()} are only ranked",
        flush=True,
    )


def report_real_baits() -> None:
    """Report the process baits, with and without random genes, and the Hallmark sets."""
    processes = read_gene_sets("process_baits")
    genes = read_test_matrix(get_data_directory() / "tissues/liver.txt.gz").index
    added = draw_random_lists(genes, [24] * len(processes), 1).values()
    for name, baits in {
        "Process baits": processes,
        "With 24 random genes": {
            name: bait + extra_genes
            for (name, bait), extra_genes in zip(processes.items(), added, strict=True)
        },
        "Hallmark baits": read_gene_sets("hallmark_baits"),
        "Whole Hallmark sets": read_gene_sets("h.all.v7.0.symbols"),
    }.items():
        report_discoveries(name, get_data_directory() / "tissues", baits)


def report_random_lists() -> None:
    genes = read_test_matrix(get_data_directory() / "tissues/liver.txt.gz").index
    report_discoveries(
        "Random lists",
        get_data_directory() / "tissues",
        draw_random_lists(genes, [20, 200] * 200, 2),
    )


def report_permuted_baits() -> None:
    """Report baits of added genes: five copies of each real bait, with the samples permuted."""
    tissues = read_six_tissues()
    generator = np.random.default_rng(3)
    baits = {}
    copies = {name: [values] for name, values in tissues.items()}
    for (name, bait), copy in itertools.product(read_gene_sets("process_baits").items(), range(5)):
        baits[f"{name}_{copy}"] = [f"{gene}_{name}_{copy}" for gene in bait]
        for tissue, values in tissues.items():
            rows = values[values.index.isin(bait)].sample(frac=1, axis=1, random_state=generator)
            rows = rows.set_axis(values.columns, axis=1).add_suffix(f"_{name}_{copy}", axis=0)
            copies[tissue].append(rows)
    report_discoveries(
        "Permuted baits", {name: pd.concat(parts) for name, parts in copies.items()}, baits
    )


def simulate_study(
    tissue_count: int,
    active_count: int,
    strength: float,
    donor_fraction: float,
    missing_fraction: float,
    seed: int,
) -> Simulation:
    """Simulate tissues of the same 60 donors, of which `active_count` have the module.

    `donor_fraction` of each gene's noise variance comes from the donor, and each tissue lacks
    `missing_fraction` of the genes.
    """
    truth = distfish.simulate(
        tissues=tissue_count,
        silent=tissue_count - active_count,
        genes=3000,
        samples=60,
        strength=strength,
        seed=seed,
    )
    generator = np.random.default_rng(seed)
    donor_effects = generator.normal(0, np.sqrt(donor_fraction / (1 - donor_fraction)), (3000, 60))
    for name, values in truth.tissues.items():
        values = (values + donor_effects).sample(frac=1 - missing_fraction, random_state=generator)
        truth.tissues[name] = values.set_axis([f"donor_{n}" for n in range(60)], axis=1)
    return truth


def report_simulations() -> None:
    """Print the false fraction and the recall of the pool in simulated studies."""
    rows = []
    sizes = [(3, 3), (6, 4), (12, 6), (30, 3), (50, 25)]
    for seed, (
        (tissue_count, active_count),
        strength,
        donor_fraction,
        missing_fraction,
    ) in enumerate(itertools.product(sizes, (0.75, 0.55), (0, 0.3), (0, 0.3))):
        truth = simulate_study(
            tissue_count, active_count, strength, donor_fraction, missing_fraction, seed
        )
        pooled = distfish.fish(truth.tissues, bait=truth.bait, **OPTIONS).pooled
        is_planted = pooled["gene"][pooled["discovery"]].isin(truth.planted)
        rates = {
            "false_share": (~is_planted).sum() / max(1, len(is_planted)),
            "recall": is_planted.sum() / 60,
        }
        rows.append(
            {"tissues": tissue_count, "active": active_count, "strength": strength, **rates}
        )
        print(donor_fraction, missing_fraction, rows[-1], file=sys.stderr)
    results = pd.DataFrame(rows)
    print(results.groupby(["tissues", "active", "strength"]).mean().round(3))
    false_shares = results[results["recall"] > 0]["false_share"]
    print(
        f"Mean false share: {results['false_share'].mean():.3f} in all {len(results)}, and "
        f"{false_shares.mean():.3f} in the {len(false_shares)} that found a planted gene"
    )


def report_replication() -> None:
    """Print the fraction of discoveries that replicate in three tissues that were not fished.

    A gene replicates if its mean correlation with the bait is in their top 5%. That test and the
    baseline ranking use only pandas.
    """
    tissues = read_six_tissues()
    baits = read_gene_sets("process_baits")
    with distfish.Session(tissues, progress=False) as session:
        ranks = {
            name: pd.DataFrame(session.prepared(name).to_pandas()).rank(axis=1) for name in tissues
        }
    z_scores = {
        n: r.sub(r.mean(axis=1), axis=0).div(r.std(axis=1), axis=0) for n, r in ranks.items()
    }

    def rank_by_correlation(names: list[str], bait: list[str]) -> pd.Series:
        sums = pd.concat(
            [z_scores[n] @ z_scores[n][z_scores[n].index.isin(bait)].mean() for n in names], axis=1
        )
        return sums.sum(axis=1).drop(bait, errors="ignore").abs().sort_values(ascending=False)

    outcomes: dict[str, list[bool]] = {"single": [], "pooled": [], "mean correlation": []}
    halves = list(tissues)[::2], list(tissues)[1::2]
    for training_tissues, test_tissues in (halves, halves[::-1]):
        options: dict[str, Any] = {**OPTIONS, "pool": "also"}
        results = distfish.fish({n: tissues[n] for n in training_tissues}, bait=baits, **options)
        single, pooled = results.discoveries, results.pooled.query("discovery")
        for name, bait in baits.items():
            test_ranking = rank_by_correlation(test_tissues, bait)
            pooled_genes = pooled["gene"][pooled["bait_set"] == name]
            for method, genes in {
                "single": single["gene"][single["bait_set"] == name],
                "pooled": pooled_genes,
                "mean correlation": rank_by_correlation(training_tissues, bait).index[
                    : len(pooled_genes)
                ],
            }.items():
                outcomes[method] += list(genes.isin(test_ranking.index[: len(test_ranking) // 20]))
    for method, is_replicated in outcomes.items():
        print(f"{method}: {np.mean(is_replicated):.1%} of {len(is_replicated):,} hold")


def report_sketching() -> None:
    """Compare the discoveries with a sketched and an exact background, in nine cohorts.

    These have enough samples for the background to be sketched.
    """
    cohorts = [
        get_data_directory() / "tissues",
        *get_data_directory().glob("liver/*.tsv.gz"),
        get_data_directory() / "tumour",
    ]
    baits = dict(list(read_gene_sets("process_baits").items())[::3])
    discoveries = []
    for column_count in (builder.SKETCH_COLUMN_COUNT, 10**6):
        with (
            mock.patch.object(builder, "SKETCH_COLUMN_COUNT", column_count),
            mock.patch.object(weighted_rounds, "SKETCH_COLUMN_COUNT", column_count),
        ):
            results = distfish.fish(cohorts, bait=baits, **OPTIONS)
        discoveries.append({*results.pooled_discoveries.set_index(["bait_set", "gene"]).index})
    print(
        f"{len(baits)} baits in {results.table('tissues', bait_set=min(baits))['samples'].sum()} "
        f"samples: {len(discoveries[0])} discoveries when sketched, {len(discoveries[1])} when "
        f"exact, and {len(discoveries[0] & discoveries[1])} in both"
    )


PARTS = {
    "answers": report_real_baits,
    "random": report_random_lists,
    "simulations": report_simulations,
    "permuted": report_permuted_baits,
    "holding": report_replication,
    "folded": report_sketching,
}

if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if not name.startswith("--")]
    for name in names or PARTS:
        PARTS[name]()
