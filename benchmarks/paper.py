"""The findings of the GeneFishing paper, in public cohorts of the same tissues."""

from typing import Any

import pandas as pd

import distfish
from tests.support.controls import get_data_directory

COHORTS = {
    "geuvadis": "cohorts/geuvadis_lcl.bed.gz",
    "pickrell": "counts/lcl_pickrell.tsv.gz",
    "muscle": "cohorts/gtex_muscle.csv.gz",
}
METHODS: list[Any] = ["fishing", "mean", "wgcna"]
LIST_LENGTHS = (20, 50, 100)


def count_shared_genes(ranking: pd.DataFrame) -> dict[int, int]:
    """Return how many top genes two cohorts share, of the genes that both rank, by list length."""
    genes = ranking.sort_values("rank").assign(gene=lambda rows: rows["gene"].str.split(".").str[0])
    genes = genes[genes.duplicated("gene", keep=False)]
    first, second = genes.groupby("tissue")["gene"].agg(list)
    return {length: len({*first[:length]} & {*second[:length]}) for length in LIST_LENGTHS}


def main() -> None:
    paths = {name: get_data_directory() / path for name, path in COHORTS.items()}
    columns = ["tissue", "samples", "factors", "jaccard", "status", "baits_used", "discoveries"]
    for seed in (0, 1):
        results = distfish.fish(paths, bait="cholesterol", pool="no", seed=seed, progress=False)
        print(results.tissues[columns].round(2).to_string(index=False))
    del paths["muscle"]
    ranking = distfish.rank(paths, bait="cholesterol", method=METHODS, progress=False).ranking
    for method in METHODS:
        rows = ranking[(ranking["method"] == method) & (ranking["tissue"] != "all")]
        print(f"{method}: {count_shared_genes(rows)}")


if __name__ == "__main__":
    main()
