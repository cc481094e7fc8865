"""Time a Gene Recommender query with leave-one-out on the yeast data, on one core.

    python -m benchmarks.recommender [geneRecommender.R]

Needs $DISTFISH_TEST_DATA. Given the R file of Bioconductor's package, it times that too. Both sides
start from normalised values, and the best of several runs counts.
"""

import argparse
import subprocess
import timeit

import numpy as np
import pandas as pd

from distfish.analyses.recommender import tasks
from distfish.analyses.recommender.normalisation import normalise_rows
from distfish.analyses.recommender.options import RecommenderMethodOptions
from tests.support.controls import get_data_directory

R_TIMING_SCRIPT = """
arguments <- commandArgs(TRUE)
source(arguments[1])
values <- gr.normalize(as.matrix(read.delim(arguments[2], row.names = 1)))
query <- arguments[-(1:2)]
cat(min(replicate(3, system.time({
    gr.main(values, query, extra = TRUE)
    gr.cv(values, query)
})[["elapsed"]])))
"""


def time_query(values: np.ndarray, query: np.ndarray, variant: str) -> float:
    """Return the best time in seconds to answer `query`, rows of `values`, with leave-one-out."""
    arrays = {"normalised": np.ascontiguousarray(normalise_rows(values, "uniform").T)}
    options = RecommenderMethodOptions.parse({"variant": variant})

    def run_query() -> None:
        tasks.run_query(arrays, query, options)
        tasks.rank_holdouts(arrays, query, range(len(query)), variant)

    return min(timeit.repeat(run_query, number=1, repeat=10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bioconductor", nargs="?", help="R/geneRecommender.R of the package")
    package = parser.parse_args().bioconductor
    data_directory = get_data_directory()
    matrix = data_directory / "yeast/gasch2000.tsv.gz"
    yeast = pd.read_csv(matrix, sep="\t", index_col=0)
    queries = pd.read_csv(data_directory / "reference/recommender_queries.tsv", sep="\t")
    genes = queries["gene"][queries["query"] == "proteasome"]
    values, query = yeast.to_numpy(np.float32), yeast.index.get_indexer(genes)
    generator = np.random.default_rng(0)
    tenfold = np.vstack([values, *(generator.permuted(values, axis=1) for _ in range(9))])

    times = {}
    for variant in ("paper", "bioconductor"):
        times[variant], tenfold_seconds = (time_query(v, query, variant) for v in (values, tenfold))
        print(
            f"--variant {variant}: {times[variant] * 1e3:.1f} ms for {len(values):,} genes; "
            f"{tenfold_seconds / times[variant]:.1f} times that for {len(tenfold):,}"
        )
    if package:
        command = ["Rscript", "-e", R_TIMING_SCRIPT, package, matrix, *genes]
        r_seconds = float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        print(
            f"Bioconductor's package: {r_seconds * 1e3:.0f} ms, "
            f"{r_seconds / times['bioconductor']:.0f} times as long as --variant bioconductor"
        )


if __name__ == "__main__":
    main()
