"""The p-values of genes that are independent of every bait, appended to the real tissues."""

import distfish
from tests.support.controls import get_data_directory, read_test_matrix
from tests.support.decoys import append_decoys, summarize_p_values


def main() -> None:
    tissues = {
        path.name.split(".")[0]: read_test_matrix(path)
        for path in sorted(get_data_directory().glob("tissues/*"))
    }
    genes = tissues["liver"].index[::8]
    tissues = {
        name: append_decoys(matrix, genes, seed)
        for seed, (name, matrix) in enumerate(tissues.items())
    }
    baits = ["cholesterol", get_data_directory() / "genesets/process_baits.gmt"]
    results = distfish.fish(tissues, bait=baits, rounds=1, progress=False)  # No p-value needs more.
    single = summarize_p_values(results.cfr)
    status = results.tissues.set_index(["bait_set", "tissue"]).reindex(single.index)
    is_tight = status["jaccard"] >= 0.8
    groups = {
        "Tight baits": single[is_tight],
        "Loose baits and cores": single[~is_tight],
        "Pools": summarize_p_values(results.pooled),
    }
    for name, summary in groups.items():
        print(f"{name}, {len(summary)} pairs:\n{summary.agg(['min', 'mean', 'max']).round(4)}")


if __name__ == "__main__":
    main()
