"""Accumulate a batch: partitions are written immediately, and shared tables are buffered."""

import threading
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from distfish.core.schemas import Pair, TableSchema
from distfish.store.directory import StorageDirectory
from distfish.store.encoding import EncodedResults, PairTables, encode_results
from distfish.store.layout import PLACEHOLDER, get_partition_path, is_placeholder_needed
from distfish.store.ledger import Batch, LedgerEntry
from distfish.store.parquet import from_parquet, to_parquet


class PartitionWriter:
    """Writes the files of partitioned tables, below ``staging_prefix``. Thread-safe."""

    def __init__(
        self,
        directory: StorageDirectory,
        schemas: Collection[TableSchema],
        staging_prefix: str = "",
    ) -> None:
        """Write to ``directory``, prepending ``staging_prefix`` to each path.

        ``schemas`` are only kept for callers that encode tables for this writer.
        """
        self._directory = directory
        self.schemas = schemas
        self._prefix = staging_prefix
        self._placeholder_paths: set[str] = set()
        self._lock = threading.Lock()

    def write(self, encoded: EncodedResults) -> list[LedgerEntry]:
        """Write the partitions of ``encoded``, and return the ledger entry of each pair."""
        entries = []
        for pair, tables in encoded.partitions.items():
            sizes = {name: self._write_partition(name, pair, part) for name, part in tables.items()}
            entries.append(LedgerEntry(pair, sizes, encoded.unfinished.get(pair, "")))
        return entries

    def _write_partition(self, dataset: str, pair: Pair, part: pa.Table | bytes | int) -> int:
        """Write ``part`` as one (bait set, tissue) file of the table ``dataset``; return its size.

        ``part`` is rows or Parquet bytes. An int is the size of a file that a task has already
        written, and is returned as it is.
        """
        if isinstance(part, int):
            return part
        if isinstance(part, pa.Table):
            part = to_parquet(part)
        if is_placeholder_needed(*pair):
            self._write_placeholder(f"{self._prefix}{dataset}/{PLACEHOLDER}", part)
        self._directory.write(self._prefix + get_partition_path(dataset, *pair), part)
        return len(part)

    def _write_placeholder(self, path: str, template: bytes) -> None:
        """Write an empty table with the schema of the Parquet ``template`` to ``path``, if absent.

        This placeholder makes Parquet readers infer strings for the partition keys. It is written
        once, as Google Cloud Storage allows one write per second to an object.
        """
        with self._lock:
            if path not in self._placeholder_paths and self._directory.read(path) is None:
                self._directory.write(path, to_parquet(from_parquet(template).schema.empty_table()))
            self._placeholder_paths.add(path)

    def clear_placeholder_cache(self) -> None:
        """Forget which empty placeholder partitions exist, since a removal may have deleted one."""
        self._placeholder_paths.clear()


class PendingBatch:
    """A ``batch`` that is not committed yet, with the rows of its shared files."""

    def __init__(self, batch: Batch, parts: PartitionWriter) -> None:
        """Collect results for the uncommitted ``batch``. ``parts`` writes its partition files."""
        self.batch = batch
        self._parts = parts
        self.shared: dict[str, list[pa.Table]] = {}
        self.buffered_bytes = 0
        """The size of the tables in ``shared``."""

    def add_results(self, entries: Sequence[LedgerEntry], shared: Mapping[str, pa.Table]) -> None:
        """Add the ledger ``entries`` of pairs whose partitions are already written.

        ``shared`` has their unpartitioned tables, which are buffered until the commit.
        """
        self.batch.add_entries(entries)
        for name, table in shared.items():
            self.shared.setdefault(name, []).append(table)
            self.buffered_bytes += table.get_total_buffer_size()

    def write(self, results: Mapping[Pair, PairTables]) -> None:
        """Add ``results``, the tables of each (bait set, tissue) pair, to this uncommitted batch.

        Partitions are written now. Other tables are buffered, and may have their own ``tissue``
        column.
        """
        encoded = encode_results(results, self._parts.schemas)
        self.add_results(self._parts.write(encoded), encoded.shared)
