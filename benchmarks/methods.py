"""Print the ranking tables of docs/explanation/validation.md: the liver cohorts and Hallmark.

    python -m benchmarks.methods [DIRECTORY]

Needs $DISTFISH_TEST_DATA and 8 GB of memory. With a directory, the results are stored there and the
run can be continued. The method `network` is omitted, since the test data include no network.
"""

import argparse
from pathlib import Path
from typing import Any, get_args

import pandas as pd

import distfish
from distfish.analyses.ranking.options import BaseMethod
from distfish.io.gene_sets.baits import read_baits
from tests.support.controls import get_data_directory

METHODS = [name for name in (*get_args(BaseMethod), "fusion") if name != "network"]
HALLMARK_ROUNDS = 100
"""For fishing, whose 258 runs would otherwise take most of the time."""


def print_table(table: pd.DataFrame) -> None:
    """Print `table` as Markdown."""
    rows = [[table.index.name, *table.columns], ["---"] * (1 + table.shape[1])]
    rows += table.fillna("").astype(str).reset_index().to_numpy().tolist()
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    directory = parser.parse_args().directory
    data_directory = get_data_directory()
    sets = data_directory / "genesets"

    def run_evaluation(name: str, matrix: Any, **arguments: Any) -> distfish.Results:
        return distfish.evaluate(matrix, out=directory and directory / name, **arguments)

    def summarize_precision(results: distfish.Results) -> dict[str, pd.Series]:
        means = results.methods.set_index("method")
        is_pooled = means["tissue"] == "all"
        return {
            "AP, one tissue": means[~is_pooled].groupby("method")["average_precision"].mean(),
            "AUROC, one tissue": means[~is_pooled].groupby("method")["auroc"].mean(),
            "AP, all six": means[is_pooled]["average_precision"],
        }

    cohorts = {
        path.name.split("_")[0]: path for path in sorted(data_directory.glob("liver/*.tsv.gz"))
    }
    lipid = sets / "lipid_metabolic_process.txt"
    liver = run_evaluation("liver", cohorts, gene_sets=lipid, bait="cholesterol", method=METHODS)
    recovered = liver.recovery_curve.query("top == 50").set_index(["tissue", "method"])["found"]
    shared = liver.overlap.groupby(["top", "method"])["shared"].first()
    counts = {f"lipid genes, {name}": recovered[name].round().astype(int) for name in cohorts}
    counts |= {f"shared of top {top}": shared[top] for top in (20, 100)}

    tissues, hallmark = data_directory / "tissues", sets / "h.all.v7.0.symbols.gmt"
    baits = read_baits(sets / "hallmark_baits.gmt")
    task = {"gene_sets": hallmark, "bait": baits, "rounds": HALLMARK_ROUNDS}
    measures = pd.DataFrame(
        summarize_precision(run_evaluation("hallmark", tissues, method=METHODS, **task))
    )
    table = pd.DataFrame(counts).join(measures.map("{:.3f}".format, na_action="ignore"))
    print_table(table.loc[[*METHODS, "control"]])

    members = {name: genes for name, genes in read_baits(hallmark).items() if name in baits}
    terms = read_baits(sets / "enrichr.GO_Biological_Process_2021.gmt")
    terms = dict([term for term in sorted(terms.items()) if 40 <= len(term[1]) <= 300][::10])
    draws = {f"Hallmark, seed {seed}": (members, seed) for seed in range(1, 6)}
    draws[f"{len(terms)} GO terms"] = (terms, 1)
    rows = {}
    for name, (gene_sets, seed) in draws.items():
        arguments = {"gene_sets": gene_sets, "seed": seed, "method": ["consensus", "mean"]}
        measured = summarize_precision(run_evaluation(name, tissues, **arguments))
        rows[name] = {
            "consensus": measured["AP, all six"]["consensus"],
            "mean, one tissue": measured["AP, one tissue"]["mean"],
            "control": measured["AP, all six"]["control"],
        }
    print_table(pd.DataFrame(rows).T.rename_axis("fresh baits").map("{:.3f}".format))


if __name__ == "__main__":
    main()
