"""Store matrices on disk as raw float32 rows, so that no input is in memory as a whole."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from distfish.core.errors import ResourceError, StoreError


@contextmanager
def wrap_write_errors(path: str) -> Iterator[None]:
    """Convert an OSError from writing the temporary file `path` into a ResourceError."""
    try:
        yield
    except OSError as error:
        raise ResourceError(
            f"Cannot write {path}: {error.strerror}. Set TMPDIR to a directory with space for 4 "
            "bytes per value, or for single cells 8 bytes per non-zero value."
        ) from None


class Spill:
    """A temporary file in `directory`, to which rows are appended.

    If `is_hashed`, `digest` is the running hash of the rows.
    """

    def __init__(self, directory: str, column_count: int, is_hashed: bool = True) -> None:
        """Choose a unique path in `directory` for a temporary file of float32 rows.

        The first `append` creates the file. If `is_hashed`, each append also updates the SHA-256
        hash `digest`.
        """
        self.path = os.path.join(directory, f"{uuid.uuid4().hex}.f32")
        self.row_count, self.column_count = 0, column_count
        self.digest = hashlib.sha256()
        self._is_hashed = is_hashed

    def append(self, values: np.ndarray) -> None:
        """Append the rows `values` to the file as float32, and update `row_count` and the hash.

        The file is closed after each call, as there may be thousands of tissues.
        """
        values = np.ascontiguousarray(values, dtype=np.float32)
        with wrap_write_errors(self.path), open(self.path, "ab") as file:
            file.write(values.data)
        if self._is_hashed:
            self.digest.update(values.data)
        self.row_count += len(values)

    def map_values(self) -> np.ndarray:
        """Return the rows so far as a read-only memory map, shape (row_count, column_count)."""
        shape = (self.row_count, self.column_count)
        if 0 in shape:
            return np.empty(shape, np.float32)
        return np.asarray(np.memmap(self.path, np.float32, "r", shape=shape))

    def remove(self) -> None:
        """Delete the file."""
        if self.row_count:
            os.remove(self.path)


def read_values(path: str, shape: tuple[int, int]) -> np.ndarray:
    """Read the raw float32 file at `path` as an array of `shape`, or raise StoreError."""
    try:
        return np.fromfile(path, np.float32).reshape(shape)
    except (OSError, ValueError) as error:
        raise StoreError(f"The parsed copy {path} cannot be read: {error}") from None
