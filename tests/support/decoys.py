"""Decoy genes, which are independent of every bait, and the calibration of their p-values."""

import numpy as np
import pandas as pd

DECOY_PREFIX = "decoy_"


def append_decoys(matrix: pd.DataFrame, genes: pd.Index, seed: int) -> pd.DataFrame:
    """Return `matrix` with a copy of each of `genes`, whose samples are shuffled independently."""
    originals = matrix[matrix.index.isin(genes)]
    shuffled = np.random.default_rng(seed).permuted(originals.to_numpy(), axis=1)
    decoys = pd.DataFrame(shuffled, DECOY_PREFIX + originals.index, matrix.columns)
    return pd.concat([matrix, decoys])


def summarize_p_values(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the calibration of the decoys, and the share of real genes at q ≤ 0.05, by pair."""
    is_decoy = rows["gene"].str.startswith(DECOY_PREFIX)
    keys = ["bait_set", "tissue"]
    p_values = rows[is_decoy].groupby(keys)["p_value"]

    def measure_distance(values: pd.Series) -> float:
        return np.abs(np.sort(values) - (np.arange(len(values)) + 0.5) / len(values)).max()

    summary = pd.DataFrame({"distance": p_values.agg(measure_distance)})
    for level in (0.05, 0.001):
        summary[f"below_{level}"] = p_values.agg(lambda values, p=level: (values <= p).mean())
    real = rows[~is_decoy].assign(is_significant=lambda genes: genes["q_value"] <= 0.05)
    return summary.assign(significant_share=real.groupby(keys)["is_significant"].mean())
