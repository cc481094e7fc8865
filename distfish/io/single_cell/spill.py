"""Spill a cell type's sparse counts to disk, so that they are never all in memory."""

from typing import Any

import numpy as np

from distfish.io.matrices.spill import Spill


class SparseSpill:
    """A temporary file in ``directory`` with sparse rows of ``gene_count`` columns.

    Each entry is a pair of float32 values: the count, and the gene index, which is exact.
    """

    def __init__(self, directory: str, gene_count: int) -> None:
        """Start a temporary file in ``directory`` for sparse rows of ``gene_count`` columns."""
        self._pairs = Spill(directory, 2, is_hashed=False)
        self._gene_count = gene_count
        self._indptr = [0]

    def append_rows(self, rows: Any) -> None:
        """Append ``rows``, a CSR array of cells × genes, to the file."""
        pairs = np.empty((rows.nnz, 2), np.float32)
        pairs[:, 0], pairs[:, 1] = rows.data, rows.indices
        self._indptr += (self._pairs.row_count + rows.indptr[1:].astype(np.int64)).tolist()
        self._pairs.append(pairs)

    def read_rows(self, cell_indices: np.ndarray) -> Any:
        """Return the rows at ``cell_indices`` as a CSR array of cells × genes."""
        from scipy.sparse import csr_array

        spans = [self._indptr[index : index + 2] for index in cell_indices.tolist()]
        indptr = np.cumsum([0, *(stop - start for start, stop in spans)], dtype=np.int32)
        pairs = np.empty((indptr[-1], 2), np.float32)
        with open(self._pairs.path, "rb", buffering=0) as file:
            for (start, stop), offset in zip(spans, indptr.tolist(), strict=False):
                file.seek(8 * start)
                file.readinto(pairs[offset : offset + stop - start].data)
        arrays = pairs[:, 0].copy(), pairs[:, 1].astype(np.int32), indptr
        return csr_array(arrays, (len(cell_indices), self._gene_count))

    def remove_file(self) -> None:
        self._pairs.remove()
