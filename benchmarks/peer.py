"""PEER with 25 factors on 20,000 genes × 400 samples, on one core, beside principal components."""

from functools import partial

from threadpoolctl import threadpool_limits

import distfish
from benchmarks.harness import time_call
from distfish.options.preparation import PreparationOptions
from distfish.preparation import prepare
from tests.support import make_labelled_array


def main() -> None:
    truth = distfish.simulate(tissues=1, silent=0, genes=20_000, samples=400, confounders=15)
    tissue = make_labelled_array(truth.tissues["tissue_1"].to_numpy())
    with threadpool_limits(1):
        for model in ("pca", "peer"):
            prepare_tissue = partial(
                prepare, tissue, PreparationOptions(factors=25, factor_model=model)
            )
            iterations = prepare_tissue().attrs.get("peer_iterations", 1)
            print(f"{model}: {time_call(prepare_tissue):.2f} s, {iterations} iterations")


if __name__ == "__main__":
    main()
