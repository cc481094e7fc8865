"""Modify the ledger and its files, in an order that keeps the run readable after a kill."""

import json
import uuid
from collections.abc import Collection, Mapping, Sequence

import pandas as pd
import pyarrow as pa

from distfish.core.schemas import KEYS, Pair
from distfish.store.directory import SCRATCH_PREFIX, StorageDirectory
from distfish.store.layout import PLACEHOLDER, get_partition_path, is_managed_path
from distfish.store.ledger import CLAIM_SUFFIX, LEDGER, STAGED, Batch, Kind, read_ledger
from distfish.store.parquet import read_file, to_shared_parquet


class StoreMaintenance:
    """Commits and removes batches. The caller must hold the lease. Not thread-safe."""

    def __init__(self, directory: StorageDirectory) -> None:
        """Read the ledger of ``directory``, whose write lease the caller must hold."""
        self.directory = directory
        self.ledger = read_ledger(directory)

    def recover_batches(self) -> None:
        """Move committed derived tables from the staging directory to their final paths.

        Also delete superseded ledger files, uncommitted staged files and temporary files.
        """
        for path in self.ledger.superseded:
            self.directory.remove_path(path)
        self.ledger.superseded = []
        for batch in self.ledger.list_batches("derived"):
            for dataset in batch.datasets:
                if self.directory.list_sizes(batch.staging_prefix + dataset):
                    self._publish_dataset(batch, dataset)
        for path in self.directory.list_sizes(STAGED):
            if is_managed_path(path.split("/", 2)[-1]):
                self.directory.remove_path(f"{STAGED}/{path}")
        self.directory.prune_directories(STAGED)
        for name in self.directory.list_names():
            if name.startswith(SCRATCH_PREFIX):
                self.directory.remove_path(name)

    def claim_dataset(self, dataset: str) -> None:
        """Record in the ledger that distfish manages the directory of the table ``dataset``.

        The first time, delete its result files that no batch lists. Cleanup never touches an
        unclaimed directory, such as a user's copy of a table.
        """
        if dataset not in self.ledger.claimed:
            self.remove_orphans(dataset)
            self.directory.write(f"{LEDGER}/{dataset}{CLAIM_SUFFIX}", b"")
            self.ledger.claimed.add(dataset)

    def commit_batch(self, batch: Batch, shared: Mapping[str, Sequence[pa.Table]]) -> None:
        """Commit ``batch`` by writing its ledger file, and remove its previous generation.

        ``shared`` has the chunks of each unpartitioned table, which are first written as one file
        for each table. The batch's partitions must already be written.
        """
        for dataset, tables in shared.items():
            content = to_shared_parquet(tables)
            self.directory.write(batch.staging_prefix + batch.get_shared_path(dataset), content)
            batch.shared[dataset] = len(content)
        self.directory.write(f"{LEDGER}/{batch.name}.json", json.dumps(vars(batch)).encode())
        if batch.id in self.ledger.batches:
            self._remove_batch(self.ledger.batches[batch.id])
        self.ledger.batches[batch.id] = batch

    def drop_pairs(self, kind: Kind, pairs: Collection[Pair] | None = None) -> None:
        """Delete the stored results of the (bait set, tissue) ``pairs``, by default all.

        Only batches of ``kind`` are changed: "pairs" (per tissue), "overall" or "derived".
        """
        for batch in self.ledger.list_batches(kind):
            if pairs is None or any(pair in pairs for pair in batch.pairs):
                self.remove_from_batch(batch, set(batch.pairs) if pairs is None else pairs)

    def remove_from_batch(self, batch: Batch, pairs: Collection[Pair]) -> None:
        """Delete the files and rows of the (bait set, tissue) ``pairs`` from ``batch``.

        The batch is replaced with a new generation, or removed if no pair remains.
        """
        entries = list(batch.iter_entries())
        remaining = [entry for entry in entries if entry.pair not in pairs]
        if remaining:
            successor = Batch.create_empty(batch.id, batch.kind, batch)
            successor.add_entries(remaining)
            shared = {name: [self._read_other_rows(batch, name, pairs)] for name in batch.shared}
            self.commit_batch(successor, shared)
        else:
            self._remove_batch(batch)
        for entry in entries:
            for dataset in entry.sizes if entry.pair in pairs else ():
                path = get_partition_path(dataset, *entry.pair)
                self.directory.remove_path(path)
                self.directory.prune_directories(path.rpartition("/")[0])
        for dataset in batch.datasets - self.ledger.datasets:
            self.remove_orphans(dataset)

    def _read_other_rows(self, batch: Batch, dataset: str, pairs: Collection[Pair]) -> pa.Table:
        """Return ``batch``'s rows of the unpartitioned table ``dataset``, except for ``pairs``."""
        table = read_file(self.directory, next(batch.iter_files(dataset)))
        # In other kinds of batch, the column ``tissue`` can differ from the pair's tissue.
        keys = list(KEYS if batch.kind == "pairs" else KEYS[:1])
        rows = pd.MultiIndex.from_frame(table.select(keys).to_pandas())
        return table.filter(pa.array(~rows.isin([pair[: len(keys)] for pair in pairs])))

    def _remove_batch(self, batch: Batch) -> None:
        """Remove ``batch`` from the ledger, and delete its files of unpartitioned tables.

        Partitions are kept, and so are all table files of a derived batch.
        """
        self.directory.remove_path(f"{LEDGER}/{batch.name}.json")
        del self.ledger.batches[batch.id]
        if batch.kind != "derived":  # Derived files are removed with their whole dataset.
            for dataset in batch.shared:
                self.directory.remove_path(batch.get_shared_path(dataset))

    def remove_orphans(self, dataset: str) -> dict[str, int]:
        """Delete the result files of the table ``dataset`` that no batch lists; keep the user's.

        Return the size of every file that was there before, by its path relative to the run.
        """
        batches = self.ledger.batches.values()
        listed = {file.path for batch in batches for file in batch.iter_files(dataset)}
        if listed:
            listed.add(f"{dataset}/{PLACEHOLDER}")
        sizes = self.directory.list_sizes(dataset)
        orphans = [n for n in sizes if f"{dataset}/{n}" not in listed and is_managed_path(n)]
        for name in orphans:
            self.directory.remove_path(f"{dataset}/{name}")
        if orphans or not listed:
            self.directory.prune_directories(dataset)
        return {f"{dataset}/{name}": size for name, size in sizes.items()}

    def find_damaged_pairs(self) -> dict[Kind, set[Pair]]:
        """Return the (bait set, tissue) pairs with a missing or wrong-sized file, by batch kind.

        Also delete unreadable ledger files, and result files that no batch lists.
        """
        for path in self.ledger.unreadable:
            self.directory.remove_path(path)
        self.ledger.unreadable = []
        damaged_pairs: dict[Kind, set[Pair]] = {"pairs": set(), "overall": set(), "derived": set()}
        for dataset in self.ledger.claimed | self.ledger.datasets:
            sizes = self.remove_orphans(dataset)
            for batch in self.ledger.batches.values():
                for file in batch.iter_files(dataset):
                    if sizes.get(file.path) != file.size:
                        damaged_pairs[batch.kind].update([file.pair] if file.pair else batch.pairs)
        return damaged_pairs

    def _publish_dataset(self, batch: Batch, dataset: str) -> None:
        """Move the table ``dataset`` of ``batch`` from the staging directory to its final path.

        It replaces the earlier table, but the user's files there are preserved. On a local disk it
        is one rename, so that other programs never read a mixture.
        """
        staged = batch.staging_prefix + dataset
        if self.directory.is_local:
            for name in self.directory.list_sizes(dataset):
                if not is_managed_path(name):
                    self.directory.move_path(f"{dataset}/{name}", f"{staged}/{name}")
            if dataset in self.directory.list_names():
                self.directory.move_path(dataset, f"{SCRATCH_PREFIX}-{uuid.uuid4().hex}")
            self.directory.move_path(staged, dataset)
        else:
            self.remove_orphans(dataset)
            for name in self.directory.list_sizes(staged):
                self.directory.move_path(f"{staged}/{name}", f"{dataset}/{name}")
        self.claim_dataset(dataset)
