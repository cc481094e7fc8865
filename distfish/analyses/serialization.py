"""Conversion between a matrix and one binary column of a stored table.

A tissue stage uses it to pass a matrix to the overall stage. The column is stored with the run, so
no axis of the matrix may be samples.
"""

import numpy as np
import pandas as pd

_FLOAT16 = np.dtype("<f2")


def pack_rows(matrix: np.ndarray) -> list[bytes]:
    """Return each row of ``matrix`` as float16 bytes, which keep three significant digits."""
    return [row.tobytes() for row in matrix.astype(_FLOAT16, order="C")]


def unpack_rows(column: pd.Series) -> np.ndarray:
    """Return the float32 matrix whose rows ``pack_rows`` encoded in the non-empty ``column``.

    >>> unpack_rows(pd.Series(pack_rows(np.array([[0.5, -1], [2, 0]])))).tolist()
    [[0.5, -1.0], [2.0, 0.0]]
    """
    return np.frombuffer(b"".join(column), _FLOAT16).reshape(len(column), -1).astype(np.float32)
