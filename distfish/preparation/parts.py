"""The parts (extracted arrays) of several tissues, with the union of their genes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.expression import Expression
from distfish.core.modality import Modality

type Part = Mapping[str, np.ndarray]
MIN_SHARED_FRACTION = 0.1
"""Two tissues have the same kind of gene id if they share this fraction of the shorter list."""


class TissueParts(Expression):
    """The input of a joint dataset's builder. `values` has all parts' genes and no sample."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        """Hold `parts`, the arrays extracted from each tissue, by tissue name, for pooling.

        Only the largest group of tissues with the same kind of gene id is kept, and `attributes`
        lists the others as `left_out`. `values` has the union of the genes, and no sample.
        """
        self.parts = _select_compatible_parts(dict(sorted(parts.items())))
        has_cells = any(get_part_modality(part).is_single_cell for part in self.parts.values())
        self.attributes: dict[str, Any] = {
            "tissues": list(self.parts),
            "left_out": sorted(parts.keys() - self.parts.keys()),
            "samples": np.array([len(part["donors"]) for part in self.parts.values()]),
            "modality": (Modality.CELLS if has_cells else Modality.BULK).value,
        }
        genes = pd.concat(
            pd.DataFrame({"gene": part["gene"], "symbol": part["symbol"]}, dtype=object)
            for part in self.parts.values()
        )
        genes = genes.sort_values(["gene", "symbol"]).drop_duplicates("gene", keep="last")
        ids, symbols = genes.to_numpy().T
        coords = {"gene": ids, "symbol": ("gene", symbols), "sample": np.empty(0, object)}
        super().__init__(xr.DataArray(np.empty((len(genes), 0)), coords, ("gene", "sample")))


def get_part_modality(part: Part) -> Modality:
    """Return whether a tissue has bulk samples, cells or metacells, from its arrays `part`."""
    return Modality(part["modality"].item())


def _select_compatible_parts(parts: dict[str, Part]) -> dict[str, Part]:
    """Return the largest group of tissues in `parts` whose gene ids are of the same kind.

    `parts` has each tissue's arrays, by name. A tissue joins the first group with whose first
    member it shares at least `MIN_SHARED_FRACTION` of the shorter gene list.
    """
    groups: list[tuple[set[str], dict[str, Part]]] = []
    for name, part in parts.items():
        ids = set(part["gene"].tolist())
        for first_ids, group in groups:
            if len(first_ids & ids) >= MIN_SHARED_FRACTION * min(len(first_ids), len(ids)):
                group[name] = part
                break
        else:
            groups.append((ids, {name: part}))
    return max((group for _, group in groups), key=len)
