"""Removal of per-sample values from the recommender's tables, before they are stored or shared."""

import pandas as pd

from distfish.core.tasks import Tables


def remove_per_sample_values(tables: Tables, variant: str) -> Tables:
    """Return `tables` with no per-sample data but the names and scores of the chosen samples.

    It omits `contributions` and reduces `experiments`. If `variant` is "bioconductor", whose
    thresholds are scores of single samples, all but the chosen `threshold` become NaN.
    """
    shareable = {name: rows for name, rows in tables.items() if name != "contributions"}
    if "experiments" in tables:
        shareable["experiments"] = select_chosen_experiments(tables["experiments"])
    if "thresholds" in tables and variant == "bioconductor":
        # This variant tries each experiment's |Z_E| as a threshold.
        rows = tables["thresholds"]
        shareable["thresholds"] = rows.assign(threshold=rows["threshold"].where(rows["chosen"]))
    return shareable


def select_chosen_experiments(experiments: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `experiments` that were used to score genes, without `profile`.

    That column is the bait's average expression in a single sample, which must not be shared.
    """
    chosen = experiments[experiments["used"]].reset_index(drop=True)
    return chosen.drop(columns="profile", errors="ignore")
