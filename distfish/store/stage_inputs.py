"""Pass a bait set's stored tissue results to a task, without decoding them on the driver."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from distfish.core.errors import StoreError
from distfish.core.schemas import KEYS
from distfish.store.datasets import READ_THREAD_COUNT, Query, read_dataset
from distfish.store.directory import StorageDirectory
from distfish.store.grants import WriteGrant
from distfish.store.ledger import CorruptFileError, StoredFile, read_ledger
from distfish.store.parquet import from_parquet, to_pandas_frame

type InputColumns = Mapping[str, list[str] | None]
"""The tables that a stage reads, each with its columns or None for all."""
type StageInputs = dict[str, dict[str, pd.DataFrame]]
"""The rows of one bait set, by table and tissue."""
type StageInputLoader = Callable[[], StageInputs]
"""Must be picklable."""
type LoaderFactory = Callable[[str, WriteGrant | None], StageInputLoader]
"""Returns the loader of a bait set. With a grant, the loader reads the partitions itself."""
type _Files = list[tuple[str, str, StoredFile]]
"""The table name, tissue and file of each partition of a bait set."""
type _Contents = list[tuple[str, str, bytes]]


class StoreUnreachableError(Exception):
    """The task cannot read the store, and needs a loader that contains the partitions."""


def build_loader_factory(
    directory: StorageDirectory, columns: InputColumns, bait_sets: Collection[str]
) -> LoaderFactory:
    """Return a function that makes a picklable loader of one bait set's per-tissue results.

    It accepts any of ``bait_sets``. ``columns`` maps the tables to load to their columns (None for
    all). Unpartitioned tables are read once, now; partitions are read for each loader.
    """
    batches = read_ledger(directory).list_batches("pairs")
    only_bait_set = next(iter(bait_sets)) if len(bait_sets) == 1 else None
    partitions: dict[str, _Files] = defaultdict(list)
    shared: dict[str, tuple[pa.Table, dict[str, np.ndarray]]] = {}
    for name in columns:
        files = [file for batch in batches for file in batch.iter_files(name, only_bait_set)]
        for file in files:
            if file.pair:
                partitions[file.pair[0]].append((name, file.pair[1], file))
        if any(file.pair is None for file in files):
            table = read_dataset(directory, name, Query(only_bait_set, columns=columns[name]))
            shared[name] = table, _group_row_indices(table, "bait_set")

    def make_loader(bait_set: str, grant: WriteGrant | None) -> StageInputLoader:
        """Return a picklable function that returns the rows of ``bait_set`` by table and tissue.

        With ``grant``, which gives a task access to the run's directory, that function reads the
        partitions itself. Otherwise their bytes are read now, and embedded in it.
        """
        tables = {
            name: table.take(row_indices[bait_set])
            for name, (table, row_indices) in shared.items()
            if bait_set in row_indices
        }
        if grant:
            return partial(_fetch_inputs, columns, tables, grant, partitions[bait_set])
        contents = _read_partitions(directory, partitions[bait_set])
        return partial(_decode_inputs, columns, tables, contents)

    return make_loader


def _group_row_indices(table: pa.Table, column: str) -> dict[str, np.ndarray]:
    """Return the ascending row indices of each value of ``column``."""
    return dict(to_pandas_frame(table.select([column])).groupby(column).indices)


def _read_partitions(directory: StorageDirectory, files: _Files) -> _Contents:
    """Read each (table, tissue, file) of ``files``, and return (table, tissue, bytes) tuples.

    Raise ``CorruptFileError`` if a file is missing or its size differs from the ledger's.
    """

    def read_partition(partition: tuple[str, str, StoredFile]) -> tuple[str, str, bytes]:
        """Return (table, tissue, bytes) for a (table, tissue, file), after checking its size."""
        name, tissue, file = partition
        content = directory.read(file.path) or b""
        if len(content) != file.size:
            raise CorruptFileError.from_path(directory, file.path)
        return name, tissue, content

    with ThreadPoolExecutor(READ_THREAD_COUNT) as pool:
        return list((map if directory.is_local else pool.map)(read_partition, files))


def _fetch_inputs(
    columns: InputColumns, shared: Mapping[str, pa.Table], grant: WriteGrant, files: _Files
) -> StageInputs:
    """In a task, read one bait set's partition ``files``; return its rows by table and tissue.

    ``grant`` gives access to the run's directory, ``columns`` selects the columns by table, and
    ``shared`` has the bait set's rows of unpartitioned tables, which are included. Raise
    ``StoreUnreachableError`` if this process cannot read the files.
    """
    directory = grant.open_directory()
    if directory:
        with suppress(StoreError):  # A shared disk may not show another node's file yet.
            return _decode_inputs(columns, shared, _read_partitions(directory, files))
    raise StoreUnreachableError


def _decode_inputs(
    columns: InputColumns, shared: Mapping[str, pa.Table], contents: _Contents
) -> StageInputs:
    """Return one bait set's rows as frames, by table and tissue, omitting empty frames.

    ``shared`` has its rows of unpartitioned tables, sorted by tissue. ``contents`` has a (table,
    tissue, Parquet bytes) tuple for each partition, of which ``columns[table]`` are decoded.
    """
    inputs: StageInputs = defaultdict(dict)
    for name, table in shared.items():
        rows = to_pandas_frame(table.drop_columns(KEYS))
        for tissue, indices in _group_row_indices(table, "tissue").items():
            inputs[name][tissue] = rows.iloc[indices[0] : indices[-1] + 1].reset_index(drop=True)
    for name, tissue, content in contents:
        partition = from_parquet(content, columns[name])
        if len(partition):
            inputs[name][tissue] = to_pandas_frame(partition)
    return inputs
