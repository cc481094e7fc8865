"""``distfish fish`` with all defaults, from file to Parquet, against the authors' R code.

    python -m benchmarks.authors FILE.R [FILE.R ...]

The files must define the authors' ``do.gene.fishing`` and what it calls. It gets the same prepared
genes and cores for a few rounds, and its time for 1,000 is extrapolated, without any reading.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DISTFISH, run_command
from distfish.atlas.opening import open_tissues
from distfish.core.tissue import TissueFailure
from distfish.engine.resources import get_core_limit
from distfish.io.gene_sets.baits import CHOLESTEROL
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from distfish.preparation import prepare
from tests.support.controls import get_data_directory

R_ROUND_COUNT = 20
R_TIMING_SCRIPT = """
arguments <- commandArgs(TRUE)
for (file in arguments[-(1:4)]) suppressWarnings(suppressMessages(source(file)))
doParallel::registerDoParallel(as.integer(arguments[3]))
values <- t(as.matrix(read.csv(arguments[1], row.names = 1)))
bait <- strsplit(arguments[2], ",")[[1]]
cat("", system.time(do.gene.fishing(bait, values, 5, as.integer(arguments[4])))[["elapsed"]])
"""


def main() -> None:
    matrix = get_data_directory() / "liver/GSE135251_log2cpm_centred.tsv.gz"
    core_count = get_core_limit()
    with (
        tempfile.TemporaryDirectory() as directory,
        open_tissues(matrix, ReadOptions(), ()) as (tissue,),
    ):
        command = [*DISTFISH, "fish", matrix, "--bait", "cholesterol", "--rounds=1000", "--out"]
        distfish_seconds = sorted(
            run_command(*command, Path(directory, str(n))).seconds for n in range(3)
        )[1]
        prepared_path = Path(directory, "prepared.csv")
        assert not isinstance(tissue, TissueFailure), tissue
        residuals = prepare(tissue.load_expression().values, PreparationOptions())["residuals"]
        residuals.to_pandas().to_csv(prepared_path)
        bait = ",".join(gene[0] for gene in CHOLESTEROL.genes)
        arguments = [prepared_path, bait, core_count, R_ROUND_COUNT, *sys.argv[1:]]
        output = run_command(
            "Rscript", "-e", R_TIMING_SCRIPT, *arguments, OPENBLAS_NUM_THREADS="1"
        ).output
    r_seconds = float(output.split()[-1]) * 1000 / R_ROUND_COUNT
    print(
        f"{core_count} cores: R {r_seconds:.0f} s, distfish {distfish_seconds:.2f} s: "
        f"{r_seconds / distfish_seconds:.0f} times as fast"
    )


if __name__ == "__main__":
    main()
