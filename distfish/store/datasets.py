"""Read and filter a stored table, from partitions or shared files, in any format version."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from distfish.core.errors import InputError
from distfish.core.schemas import KEYS, Pair
from distfish.store.directory import StorageDirectory
from distfish.store.layout import get_bait_directory, parse_partition_path
from distfish.store.ledger import CorruptFileError, Ledger, StoredFile, read_ledger
from distfish.store.parquet import concat_tables, read_file, sort_by_pair

READ_THREAD_COUNT = 8


def list_datasets(directory: StorageDirectory, format_version: int) -> list[str]:
    """Return the sorted names of the tables in ``directory``."""
    names = _read_intact_ledger(directory).datasets
    if format_version == 1:
        names |= {
            name
            for name in directory.list_names()
            if directory.fs.isdir(directory.get_path(name))
            and any(child.startswith(f"{KEYS[0]}=") for child in directory.list_names(name))
        }
    return sorted(names)


class Query(NamedTuple):
    """A selection of the rows and columns of a table. See :meth:`ResultReader.read`."""

    bait: str | None = None
    tissue: str | None = None
    columns: Sequence[str] | None = None
    where: str | None = None
    top: int | None = None
    genes: Sequence[str] | None = None
    pairs: Collection[Pair] | None = None

    def get_required_values(self) -> dict[str, Any]:
        """Return, by column, the value that a selected row must have."""
        keys = dict(zip(KEYS, (self.bait, self.tissue), strict=True))
        values: dict[str, Any] = {key: name for key, name in keys.items() if name is not None}
        return values if self.where is None else values | {self.where: True}

    def build_predicates(self) -> dict[str, Callable[[pa.ChunkedArray], pa.ChunkedArray]]:
        """Return, by column, a function from its values to the mask of selected rows.

        An Arrow expression would cost more than reading a small file.
        """
        values = self.get_required_values()
        predicates = {name: partial(pc.equal, value) for name, value in values.items()}
        if self.top is not None:
            predicates["rank"] = partial(pc.greater_equal, self.top)
        if self.genes is not None:
            predicates["gene"] = partial(pc.is_in, value_set=pa.array(self.genes, pa.string()))
        return dict(predicates)

    def filter_rows(self, name: str, table: pa.Table) -> pa.Table:
        """Return the rows of ``table`` that this query selects.

        Raise ``InputError``, with the table's ``name``, if the query refers to a missing column.
        """
        predicates = self.build_predicates()
        unknown = {*(self.columns or ()), *predicates} - {*table.column_names}
        if unknown:
            raise InputError(f"The table {name!r} has no column {min(unknown)!r}.")
        masks = [predicate(table[column]) for column, predicate in predicates.items()]
        return table.filter(reduce(pc.and_, masks)) if masks else table

    def select_columns(self, table: pa.Table) -> pa.Table:
        """Return the columns ``bait_set`` and ``tissue`` of ``table``, then those of the query.

        All columns are kept if the query names none.
        """
        keys = [key for key in KEYS if key in table.column_names]
        return table.select(list(dict.fromkeys([*keys, *(self.columns or table.column_names)])))


def read_dataset(directory: StorageDirectory, dataset: str, query: Query) -> pa.Table:
    """Return the rows and columns of the stored table ``dataset`` that ``query`` selects.

    They are sorted by bait set and tissue. Retry if a writer replaces a file meanwhile. Raise
    ``InputError`` if there is no such table, and ``CorruptFileError`` if a file is damaged.
    """
    while True:
        ledger = _read_intact_ledger(directory)
        files = [
            file
            for file in _iter_files(directory, ledger, dataset, query)
            if query.pairs is None or file.pair is None or file.pair in query.pairs
        ]
        # If no file matches, any one file supplies the columns.
        sources = files or list(islice(_iter_files(directory, ledger, dataset, Query()), 1))
        if not sources:
            raise InputError(f"This run has no table {dataset!r}.")
        try:
            rows = _read_files(directory, dataset, sources, query)
            return rows if files else rows.slice(0, 0)
        except CorruptFileError:
            if read_ledger(directory) == ledger:  # Otherwise a writer replaced the file: retry.
                raise


def _read_files(
    directory: StorageDirectory, dataset: str, files: Sequence[StoredFile], query: Query
) -> pa.Table:
    """Read ``files`` of the table ``dataset``, apply ``query``, and concatenate the rows."""
    columns = [*query.columns, *query.build_predicates()] if query.columns else None

    def read_rows(file: StoredFile) -> pa.Table:
        table = read_file(directory, file, columns, query.get_required_values())
        return query.filter_rows(dataset, table)

    with ThreadPoolExecutor(READ_THREAD_COUNT) as pool:
        # A local file has few rows that pass ``where``, so threads would only contend.
        map_files: Any = map if directory.is_local and query.where else pool.map
        table = concat_tables(list(map_files(read_rows, sorted(files, key=lambda f: f.pair or ()))))
    return query.select_columns(
        sort_by_pair(table) if any(f.pair is None for f in files) else table
    )


def _read_intact_ledger(directory: StorageDirectory) -> Ledger:
    """Return the ledger, or raise ``CorruptFileError`` if one of its files is unreadable."""
    ledger = read_ledger(directory)
    if ledger.unreadable:
        raise CorruptFileError.from_path(directory, ledger.unreadable[0])
    return ledger


def _iter_files(
    directory: StorageDirectory, ledger: Ledger, dataset: str, query: Query
) -> Iterator[StoredFile]:
    """Yield the files of ``dataset`` that can hold the bait set and tissue of ``query``."""
    if dataset in ledger.claimed | ledger.datasets:
        for batch in ledger.batches.values():
            yield from batch.iter_files(dataset, query.bait, query.tissue)
        return
    # Format 1 has no ledger. Listing a whole dataset for each bait set would take quadratic time.
    parent = dataset if query.bait is None else get_bait_directory(dataset, query.bait)
    for name, size in directory.list_sizes(parent).items():
        path = f"{parent}/{name}"
        pair = parse_partition_path(path.partition("/")[2])
        if pair and query.tissue in (None, pair[1]):
            yield StoredFile(path, size, pair)
