"""The table that says which genes of a bait set a tissue used."""

import pandas as pd

from distfish.core.tasks import TissueInfo


def build_bait_table(info: TissueInfo, bait_set: str) -> pd.DataFrame:
    """Return a row for each gene of `bait_set`, with the used genes first.

    The column `status` is "used", or the reason for the gene's absence from the dataset.
    """
    bait_indices, reasons = info.bait_sets[bait_set]
    used = info.genes.iloc[bait_indices].assign(status="used")
    missing = pd.DataFrame({"gene": list(reasons), "symbol": None, "status": reasons.values()})
    return pd.concat([used.astype(object), missing.astype(object)], ignore_index=True)
