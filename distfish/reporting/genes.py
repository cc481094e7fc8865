"""The index of all genes that a report mentions, and where each was scored or dropped."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from distfish.reporting.blocks import encode_values
from distfish.store.reader import ResultReader


class GeneAxis:
    """A growing list of genes. The payloads refer to a gene by its index in this list."""

    def __init__(self) -> None:
        """Create an empty list of the ids and symbols of the report's genes."""
        self._ids = pa.array([], pa.large_string())
        self._symbols: list[str | None] = []
        self._masks: dict[str, np.ndarray] = {}
        """By `GeneList.key`: 1 at the index of each gene that is in a list with that key."""

    def index_genes(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the index in this list of each ID in `rows["gene"]`, shape (row_count,).

        Genes that are not in the list yet are appended, with their `symbol` if `rows` has one.
        """
        ids = pa.array(rows["gene"], pa.large_string())
        indices = pc.index_in(ids, self._ids)
        if indices.null_count:
            new = rows[indices.is_null().to_numpy(zero_copy_only=False)].drop_duplicates("gene")
            self._ids = pa.array([*self._ids.to_pylist(), *new["gene"]], pa.large_string())
            self._symbols += encode_values(new.get("symbol", np.full(len(new), None)))
            indices = pc.index_in(ids, self._ids)
        return np.asarray(indices)

    def add_symbols(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows` with a column `symbol` for the IDs in its column `gene`.

        Genes that are not in this list yet are appended to it.
        """
        return rows.assign(symbol=[self._symbols[index] for index in self.index_genes(rows)])

    def mark_listed(self, key: str, gene_indices: np.ndarray) -> None:
        """Record that the genes at `gene_indices` have a score in a gene list named `key`.

        The report can then tell a gene that was truncated from the list from one that was never
        scored.
        """
        self._masks[key] = self._pad_mask(self._masks.get(key, np.zeros(0, np.uint8)))
        self._masks[key][gene_indices] = 1

    def build_payload(self, reader: ResultReader) -> dict[str, Any]:
        """Return the JSON for the report's gene look-up: IDs, symbols, and where each gene occurs.

        The genes that preparation dropped in the run of `reader` are appended first. For each gene,
        `seen` has a digit per gene list (1 if scored), and `dropped` has a number per tissue (0 if
        not dropped, else 1 plus an index into `reasons`). `renamed` pairs input names with symbols.
        """
        dropped, reasons = [], []
        if "dropped" in reader.tables:
            rows = reader.read("dropped")
            gene_indices = self.index_genes(rows)
            reason_indices, reasons = pd.factorize(rows["reason"])
            for tissue, row_indices in rows.groupby("tissue").indices.items():
                codes = np.zeros(len(self._symbols), np.int32)
                codes[gene_indices[row_indices]] = reason_indices[row_indices] + 1
                dropped.append([tissue, codes.tolist()])
        renamed = reader.read("translations") if "translations" in reader.tables else pd.DataFrame()
        digits = {key: self._pad_mask(mask) + ord("0") for key, mask in self._masks.items()}
        return {
            "ids": self._ids.to_pylist(),
            "symbols": self._symbols,
            "seen": [[key, array.tobytes().decode("ascii")] for key, array in digits.items()],
            "dropped": dropped,
            "reasons": list(reasons),
            "renamed": renamed.filter(["name", "symbol"]).drop_duplicates().to_numpy().tolist(),
        }

    def _pad_mask(self, mask: np.ndarray) -> np.ndarray:
        """Return `mask` with a 0 appended for each gene that was added after it was built."""
        return np.pad(mask, (0, len(self._symbols) - len(mask)))
