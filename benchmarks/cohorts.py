"""The real cohorts under each way of removing hidden factors, and the stability of one of them."""

from typing import Any

import pandas as pd

import distfish
from tests.support.controls import get_data_directory

LIVERS = ("GSE135251_log2cpm_centred", "GSE130970_log2cpm_centred")
FACTOR_OPTIONS: dict[str, dict[str, Any]] = {
    "none": {"factors": 0},
    "pca, auto": {},
    "peer, auto": {"factor_model": "peer"},
    "paper preset": {"preset": "paper", "min_samples": 20},
}


def count_shared_genes(results: distfish.Results, tissues: tuple[str, str], top: int) -> int:
    """Return how many genes are among the `top` of both `tissues`."""
    first, second = (set(results.table("cfr", tissue=name, top=top)["gene"]) for name in tissues)
    return len(first & second)


def measure_hallmark_overlap(livers: list, options: dict) -> float:
    """Return the mean overlap of the livers' top 100, over the Hallmark cores that both fish."""
    sets = get_data_directory() / "genesets/h.all.v7.0.symbols.gmt"
    options = {"rounds": 10, "progress": False, **options}
    results = distfish.fish(livers, bait=sets, find_bait=True, pool="no", **options)
    top = results.table("cfr", top=100)
    lists = top.groupby(["bait_set", "tissue"])["gene"].agg(set).unstack().dropna()
    return sum(len(first & second) for first, second in lists.to_numpy()) / len(lists)


def compare_with_reference() -> None:
    """Print how the CFRs differ from those of the authors' R code on the reference matrix."""
    reference = get_data_directory() / "reference"
    actual = distfish.fish(
        reference / "liver_2121.tsv.gz", bait="cholesterol", factors=0, rounds=1000
    ).cfr
    expected = pd.read_csv(reference / "liver_2121_cfr.tsv", sep="\t", index_col="gene")["cfr"]
    difference = actual.set_index("gene")["cfr"] - expected
    borderline = difference[expected.between(0.02, 0.98)]
    print(f"Against R: {borderline.mean():+.4f} on {len(borderline)} borderline genes")
    print(f"Largest difference: {difference.abs().max():.3f}")


def main() -> None:
    compare_with_reference()
    livers = [get_data_directory() / "liver" / f"{name}.tsv.gz" for name in LIVERS]
    matrices = [
        *livers,
        get_data_directory() / "tissues",
        get_data_directory() / "counts/uterus_rsem.txt.gz",
    ]
    lipid_genes = set(
        (get_data_directory() / "genesets/lipid_metabolic_process.txt").read_text().split()
    )
    rows = {}
    for name, options in FACTOR_OPTIONS.items():
        results = distfish.fish(
            matrices, bait="cholesterol", force=True, progress=False, pool="no", **options
        )
        rows[name] = {
            "fishable of 9": results.tissues["fishable"].sum(),
            "discoveries": len(results.discoveries),
            "lipid genes in the top 50": results.table("cfr", top=50)["gene"]
            .isin(lipid_genes)
            .sum()
            / 9,
            "livers share, of 100": count_shared_genes(results, LIVERS, 100),
            "counts and FPKM share, of 20": count_shared_genes(
                results, ("uterus", "uterus_rsem"), 20
            ),
            "and of 100": count_shared_genes(results, ("uterus", "uterus_rsem"), 100),
        }
        if name.endswith("auto"):
            rows[name]["and over Hallmark baits"] = measure_hallmark_overlap(livers, options)
        if not options:
            print(results.tissues[["tissue", "samples", "factors", "jaccard", "discoveries"]])
    print(pd.DataFrame(rows).round(1).to_string())
    stability_results = distfish.sweep(
        livers[0], bait="cholesterol", stability=True, progress=False
    )
    print(f"\n{LIVERS[0]}, on Ray: {len(stability_results.discoveries)} discoveries")
    print(stability_results.stability_summary.iloc[:, 2:].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
