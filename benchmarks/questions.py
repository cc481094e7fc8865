"""The controls of `compare` and `annotate` on real cohorts. Name parts to run only those."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import distfish
from benchmarks.harness import DISTFISH, run_command
from distfish.io.gene_sets.baits import read_baits
from tests.support.controls import LIVER, get_data_directory

HALLMARK, GO = "h.all.v7.0.symbols.gmt", "enrichr.GO_Biological_Process_2021.gmt"

CHANGES = ["gained", "lost", "reversed"]


def read_cohort(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep="\t", index_col=0)
    return table.drop(columns="Entrez_Gene_Id", errors="ignore")


def split_cohort(table: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    """Split the samples (columns) of `table` into two random halves, by condition name."""
    table = table.sample(frac=1, axis=1, random_state=seed)
    return {"a": table.iloc[:, ::2].copy(), "b": table.iloc[:, 1::2].copy()}


def read_gene_sets(file_name: str) -> dict[str, list[str]]:
    sets = read_baits(get_data_directory() / "genesets" / file_name)
    return {name: list(members.spellings) for name, members in sets.items()}


def report_random_halves() -> None:
    """Print the differences between random halves of each cohort, where there should be none."""
    baits = read_gene_sets("process_baits.gmt")
    contrasts = []
    for path in [
        *sorted(get_data_directory().glob("t[iu]*/*.txt.gz")),
        *sorted(get_data_directory().glob("liver/*.gz")),
    ]:
        table = read_cohort(path)
        for seed in (10, 11, 12):
            contrasts.append(
                distfish.compare(split_cohort(table, seed), bait=baits, progress=False).contrasts
            )
    rows = pd.concat(contrasts)
    change_counts = rows.loc[rows["tested"] > 0, CHANGES].sum(axis=1)
    print(
        f"Random halves: {change_counts.mean():.2f} genes on average in {len(change_counts)} "
        f"contrasts, none in {(change_counts == 0).mean():.0%}, at most {change_counts.max()}. "
        f"Tightness has p ≤ 0.05 in {(rows['p_value'] <= 0.05).mean():.1%} of {len(rows)}."
    )


def report_planted_differences() -> None:
    """Print the recall of 30 partners whose values are shuffled in one half of a cohort."""
    for strength in (0.75, 0.6, 0.45):
        counts = []
        for seed in range(10):
            truth = distfish.simulate(
                tissues=1, silent=0, genes=15000, samples=200, strength=strength, seed=seed
            )
            conditions = split_cohort(truth.tissues["tissue_1"], seed)
            counts.append(_count_recovered(conditions, truth.bait, truth.planted[:30], seed))
        _print_recovery(f"Simulated, strength {strength}", counts)
    liver = read_cohort(get_data_directory() / LIVER)
    counts, strengths = [], []
    with distfish.Session(liver, progress=False) as session:
        ranks = pd.DataFrame(session.prepared(session.tissues[0]).to_pandas()).rank(axis=1)
    for seed, bait in enumerate(read_gene_sets("process_baits.gmt").values()):
        bait_genes = ranks.index.intersection(bait)
        closest = ranks.drop(bait_genes).corrwith(ranks.loc[bait_genes].mean(), axis=1).nlargest(30)
        counts.append(
            _count_recovered(split_cohort(liver, seed), bait, closest.index.tolist(), seed)
        )
        strengths.append(closest.mean())
    is_strong = np.array(strengths) >= 0.6
    _print_recovery(
        f"Liver, {is_strong.sum()} baits with partners of r ≥ 0.6", np.array(counts)[is_strong]
    )
    _print_recovery(f"Liver, the other {(~is_strong).sum()}", np.array(counts)[~is_strong])


def _count_recovered(
    conditions: dict, bait: list[str], lost_genes: list[str], seed: int
) -> tuple[int, int]:
    """Shuffle `lost_genes` in the last condition, and return the true and false differences."""
    changed = conditions[max(conditions)]
    changed.loc[lost_genes] = np.random.default_rng(seed).permuted(
        changed.loc[lost_genes].to_numpy(), axis=1
    )
    results = distfish.compare(conditions, bait=bait, progress=False)
    if "differences" not in results.tables:
        return 0, 0
    is_planted = results.differences.query("change != ''")["gene"].isin(lost_genes)
    return is_planted.sum(), (~is_planted).sum()


def _print_recovery(name: str, counts: list | np.ndarray) -> None:
    """Print the means of `counts`, which has a row from `_count_recovered` for each trial."""
    true_count, false_count = np.mean(counts, axis=0)
    print(f"{name}: {true_count / 30:.0%} recovered, beside {false_count:.1f} other genes.")


def report_kidney_example() -> None:
    """Print the manual's comparison of normal kidney with its tumour."""
    conditions = [get_data_directory() / "tissues/kidney.txt.gz", get_data_directory() / "tumour"]
    results = distfish.compare(conditions, bait=read_gene_sets("process_baits.gmt"), progress=False)
    print(results.contrasts.filter(regex="bait_set|tightness|p_value|gained|lost|re").to_string())
    changed = results.differences.query("change != ''").groupby("bait_set").head(4)
    print(changed.drop(columns=["tissue", "other", "symbol"]).to_string())


def report_set_membership() -> None:
    """Print how often a set that contains a gene is among the gene's three best annotations."""
    hallmark, baits = read_gene_sets(HALLMARK), read_gene_sets("hallmark_baits.gmt")
    non_bait_genes = {name: set(hallmark[name]) - set(bait) for name, bait in baits.items()}
    with distfish.Session(get_data_directory() / "tissues", progress=False) as session:
        for title, sets, memberships in [
            ("whole", hallmark, hallmark),
            ("20 genes", baits, non_bait_genes),
        ]:
            pairs = (
                pd.Series(memberships).map(sorted).explode().rename_axis("gene_set").rename("gene")
            )
            genes = sorted(set(pairs))
            lists = {str(n): genes[n::3] for n in range(3)}
            rows = session.annotate(lists, gene_sets=sets).annotations.merge(pairs.reset_index())
            best = rows.groupby("gene")["rank"].min()
            print(
                f"{len(sets)} Hallmark sets, {title}: in the top three for "
                f"{(rows['rank'] <= 3).mean():.1%} of {len(rows):,} memberships (chance "
                f"{3 / len(sets):.0%}); some own set for {(best <= 3).mean():.1%} of "
                f"{len(best):,} genes."
            )


def report_random_sets() -> None:
    """Print the distribution of p-values for random sets, of all genes and of abundant ones."""
    generator = np.random.default_rng(0)
    levels = (
        read_cohort(get_data_directory() / "tissues/breast.txt.gz").median(axis=1).sort_values()
    )
    with distfish.Session(get_data_directory() / "tissues", progress=False) as session:
        for title, pool in [("All genes", levels.index), ("Highest tenth", levels.index[-1900:])]:
            sizes = generator.integers(10, 200, 100)
            sets = {str(n): generator.choice(pool, size, False) for n, size in enumerate(sizes)}
            genes = generator.choice(pool, 500, False)
            p_values = session.annotate(genes, gene_sets=sets).annotations["p_value"]
            shares = (f"{(p_values <= level).mean():.1%} ≤ {level}" for level in (0.01, 0.05, 0.5))
            print(f"{title}, {len(p_values):,} p-values: {', '.join(shares)}.")


def report_annotation_cost() -> None:
    """Print the cost of annotating one gene in the six tissues, from files, on one core."""
    for file_name in (HALLMARK, GO):
        with tempfile.TemporaryDirectory() as out:
            flags = [
                "--genes=TMEM97",
                "--gene-sets",
                get_data_directory() / "genesets" / file_name,
                "--workers=1",
            ]
            start_seconds = sum(os.times()[2:4])
            measurement = run_command(
                *DISTFISH, "annotate", get_data_directory() / "tissues", *flags, "--out", out
            )
            megabytes = sum(path.stat().st_size for path in Path(out).rglob("*")) / 1e6
        seconds = sum(os.times()[2:4]) - start_seconds
        print(
            f"{file_name}: {seconds:.0f} core-seconds, {measurement.gigabytes:.1f} GB, "
            f"{megabytes:.0f} MB stored."
        )


PARTS = {
    "halves": report_random_halves,
    "planted": report_planted_differences,
    "kidney": report_kidney_example,
    "held_out": report_set_membership,
    "random_sets": report_random_sets,
    "cost": report_annotation_cost,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
