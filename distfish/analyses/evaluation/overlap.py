"""Replicability: how many top genes two cohorts share (the paper's Figure 2B)."""

import numpy as np
import pandas as pd
from scipy import sparse

LIST_LENGTHS = range(10, 101, 10)


def compute_overlap(top_genes: pd.DataFrame) -> pd.DataFrame:
    """Return how many top genes two tissues share, by method, list length and ordered tissue pair.

    `top_genes` has the columns ``method``, ``tissue``, ``gene`` and ``rank``, for one bait set.
    """
    parts = []
    for method, ranked in top_genes.groupby("method"):
        rows, tissues = pd.factorize(ranked["tissue"], sort=True)
        columns, genes = pd.factorize(ranked["gene"])
        first, second = np.nonzero(~np.eye(len(tissues), dtype=bool))
        for top in LIST_LENGTHS:
            in_top = (ranked["rank"] <= top).to_numpy(np.int32)
            matrix = sparse.csr_array((in_top, (rows, columns)), shape=(len(tissues), len(genes)))
            shared = (matrix @ matrix.T).toarray()[first, second]
            pairs = {"tissue": tissues[first], "other": tissues[second]}
            parts.append(pd.DataFrame(pairs | {"method": method, "top": top, "shared": shared}))
    return pd.concat(parts, ignore_index=True)
