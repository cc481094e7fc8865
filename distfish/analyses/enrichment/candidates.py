"""Selection of the genes that an enrichment test covers. This module loads no SciPy."""

import numpy as np
import pandas as pd


def select_candidates(genes: pd.DataFrame) -> pd.DataFrame:
    """Return the scored non-bait rows of `genes`, a `cfr` or `ranking` table, sorted by rank."""
    if "cfr" in genes:
        genes = genes.assign(method="fishing")
    else:
        genes = genes[genes["score"].notna() & np.logical_not(genes.get("bait", False))]
    return genes.sort_values("rank", kind="stable")
