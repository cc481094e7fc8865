"""Does the recall of held-out bait genes predict that of a gene set's other members?"""

import pandas as pd

import distfish
from distfish.analyses.evaluation.holdout import draw_baits
from distfish.core.genes import BaitSet
from distfish.io.gene_sets.baits import read_baits
from tests.support.controls import get_data_directory


def measure_recall(
    session: distfish.Session, sets: dict[str, BaitSet], bait_size: int, seed: int
) -> pd.DataFrame:
    """Return the table `recall` for baits drawn from `sets`, with the actual recall as `true`."""
    results = session.rank(draw_baits(sets, bait_size, seed))
    parts = []
    for name, rows in results.recall.groupby("bait_set"):
        genes = results.table("ranking", bait_set=name, columns=["gene", "rank"])
        ranks = genes["rank"][genes["gene"].isin(sets[name].spellings)]
        parts.append(rows.assign(true=[(ranks <= top).mean() for top in rows["top"]]))
    return pd.concat(parts)


def main() -> None:
    hallmark = read_baits(get_data_directory() / "genesets/h.all.v7.0.symbols.gmt")
    terms = read_baits(get_data_directory() / "genesets/enrichr.GO_Biological_Process_2021.gmt")
    terms = dict([item for item in terms.items() if 40 <= len(item[1]) <= 300][::10])
    trials = [
        ("Hallmark", hallmark, bait_size, seed) for bait_size in (10, 20, 40) for seed in (1, 2, 3)
    ]
    with distfish.Session(get_data_directory() / "tissues", progress=False) as session:
        rows = pd.concat(
            measure_recall(session, sets, bait_size, 100 * bait_size + seed).assign(
                sets=name, size=bait_size
            )
            for name, sets, bait_size, seed in [*trials, ("GO", terms, 20, 1)]
        )
    rows["error"] = (rows["recall"] - rows["true"]).abs()
    rows["covered"] = rows["true"].between(rows["low"], rows["high"])
    groups = rows.query("top in (25, 100, 500)").groupby(["sets", "size", "top"])
    means = groups[["recall", "true", "error", "covered"]].mean()
    print(means.assign(baits=groups.size()).round(3).to_string())


if __name__ == "__main__":
    main()
