"""Commit results to a directory, and invalidate the tables that depend on them."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import product, starmap
from typing import Any

from distfish.core.errors import StoreError
from distfish.core.schemas import OVERALL, Pair, TableSchema
from distfish.store.directory import StorageDirectory
from distfish.store.encoding import EncodedResults, PairTables, Sink, encode_results
from distfish.store.grants import WriteGrant
from distfish.store.layout import REPORT
from distfish.store.lease import acquire_lease
from distfish.store.ledger import Batch, Kind
from distfish.store.maintenance import StoreMaintenance
from distfish.store.manifest import MANIFEST_FILE, get_versions, read_manifest
from distfish.store.pending import PartitionWriter, PendingBatch
from distfish.system.signals import exit_on_termination_signal

_THREAD_COUNT = 16
_COMMIT_INTERVAL_FRACTION = 0.02
"""The time between commits, relative to the run's duration so far. A kill loses one interval."""
_MIN_COMMIT_SECONDS, _MAX_COMMIT_SECONDS = 1.0, 60.0
_MAX_BATCH_PAIRS = 5000
_MAX_BATCH_BYTES = 1 << 27


class ResultWriter:
    """Writes a run to a directory whose lease this process holds. Use it from one thread.

    Files are written in background threads, so that slow storage does not idle a cluster. Results
    are committed, and can be read, within seconds or after :meth:`flush`.
    """

    def __init__(
        self,
        directory: StorageDirectory,
        check_lease: Callable[[], None],
        schemas: Collection[TableSchema],
    ) -> None:
        """Read the manifest and ledger of ``directory``, and start the periodic commit thread.

        ``check_lease`` raises if another writer has taken over. Tables are checked against
        ``schemas``.
        """
        self.directory = directory
        self.manifest = read_manifest(directory) or {}
        self._check_lease = check_lease
        self._schemas = schemas
        self._maintenance = StoreMaintenance(directory)
        self._partitions = PartitionWriter(directory, schemas)
        self._ledger = self._maintenance.ledger
        self._load_outcomes()
        self._stale_overall: set[Pair] = set()
        """The overall pairs that this run will invalidate, so that they are removed together."""
        self._has_changed = self._was_complete = False
        self._kind: Kind = "pairs"
        self._pending: PendingBatch | None = None
        self._start_time = self._commit_time = time.monotonic()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._pool = ThreadPoolExecutor(_THREAD_COUNT + 1, "distfish")
        self._writes: deque[Future[None]] = deque()
        self._failure: Exception | None = None
        """The error of a periodic commit, which the next ``flush`` raises."""
        self._pool.submit(self._commit_periodically)

    def _load_outcomes(self) -> None:
        """Reload from the ledger which (bait set, tissue) pairs finished, failed or were skipped.

        Also reload which bait sets have overall results.
        """
        batches = self._ledger.batches.values()
        self._outcomes = {pair: text for batch in batches for pair, text in batch.outcomes.items()}
        self._overall = {pair for b in batches if b.kind == "overall" for pair in b.pairs}
        self.completed_pairs = {
            pair for pair, unfinished in self._outcomes.items() if not unfinished
        }
        """The (bait set, tissue) pairs that an earlier run finished."""

    @property
    def has_results(self) -> bool:
        """Whether any pair was finished, including in batches that the ledger has lost."""
        lost = set(self.manifest.get("batches", ())) - self._ledger.batches.keys()
        return bool(self.completed_pairs or lost or self._ledger.unreadable)

    @property
    def tables(self) -> set[str]:
        """The names of the tables that have committed files."""
        with self._lock:
            return self._ledger.datasets

    def get_attempted_tissues(self, baits: Collection[str]) -> set[str]:
        """Return the tissues that have a finished or skipped pair with one of ``baits``."""
        return {t for bait, t in self._outcomes if bait in baits and not self._is_pending(bait, t)}

    def is_up_to_date(self, baits: Collection[str], tissues: Collection[str]) -> bool:
        """Return whether ``baits`` have results in all ``tissues`` and overall, with none damaged.

        The check for damage covers the whole run, and also deletes files that the ledger does not
        list.
        """
        has_overall = self._overall.issuperset(product(baits, [OVERALL]))
        if not (has_overall and self.completed_pairs.issuperset(product(baits, tissues))):
            return False
        damaged = self._maintenance.find_damaged_pairs()
        return not (damaged["pairs"] or damaged["overall"])

    def begin_run(self, manifest: dict[str, Any], pairs: Iterable[Pair], is_new: bool) -> None:
        """Save ``manifest``, and delete stored results: all if ``is_new``, else the damaged ones.

        Tables that depend on them are deleted too. ``pairs`` are the (bait set, tissue) pairs of
        this call; the overall results of those still to run are marked as stale.
        """
        self._was_complete = self.manifest.get("complete", False)
        self.manifest = manifest
        self._save_manifest()
        if is_new and self._ledger.batches:
            self._remove_dependent_results(self._overall)
            self._maintenance.drop_pairs("pairs")
        damaged = self._maintenance.find_damaged_pairs()
        lost = damaged["pairs"] | damaged["overall"]
        if lost:
            self._remove_dependent_results({(bait, OVERALL) for bait, _ in lost})
            self._maintenance.drop_pairs("pairs", damaged["pairs"])
        elif damaged["derived"]:
            self._remove_dependent_results(set())
        self._load_outcomes()
        self._stale_overall = {(pair[0], OVERALL) for pair in pairs if self._is_pending(*pair)}

    def commit(self, kind: Kind, results: Mapping[Pair, PairTables] | EncodedResults) -> None:
        """Queue ``results``, the tables of each (bait set, tissue) pair, for a background write.

        ``kind`` is "pairs" for the results of single tissues, or "overall" for those over all
        tissues. A pair that is already stored as finished must not be committed again, and one that
        failed or was skipped exactly as before is ignored. The report, the derived tables and the
        overall results of these bait sets are deleted as outdated. A column must have one type in
        all pairs. An unpartitioned table that has its own ``tissue`` column keeps those values.
        """
        encoded = encode_results(results, self._schemas)
        unchanged = {p for p, new in encoded.unfinished.items() if self._outcomes.get(p) == new}
        encoded = encoded.exclude_pairs(unchanged)
        if not encoded.partitions:
            return
        overall_pairs = {(bait, OVERALL) for bait, _ in encoded.partitions}
        outdated = overall_pairs & self._overall
        if kind == "overall":
            self._stale_overall = set()
        if outdated or kind != self._kind or self._failure:
            self.flush()
        self._kind = kind
        while self._writes and (self._writes[0].done() or len(self._writes) >= _THREAD_COUNT):
            self._writes.popleft().result()
        with self._lock:
            if outdated:
                self._remove_dependent_results(outdated | self._stale_overall)
            elif not self._has_changed or self._ledger.derived:
                self._remove_dependent_results(set())
            for name in encoded.datasets:
                self._maintenance.claim_dataset(name)
        self._writes.append(self._pool.submit(self._write_results, kind, encoded))
        if kind == "overall":
            self._overall |= overall_pairs

    def create_grant(self) -> WriteGrant | None:
        """Return a permission for tasks to write partitions directly to this run's directory.

        First flush, and delete the overall results that this call will replace. Return None if the
        directory's URI contains credentials, or its lease is missing.
        """
        self.flush()
        with self._lock:
            # Both steps remove uncommitted files, so they must precede the tasks' first write.
            if self._stale_overall & self._overall:
                self._remove_dependent_results(self._stale_overall & self._overall)
            for schema in self._schemas:
                if schema.partitioned:
                    self._maintenance.claim_dataset(schema.name)
        return WriteGrant.from_directory(self.directory)

    def list_pending_overall(self) -> list[str]:
        """Flush, and return the sorted bait sets with a finished tissue but no overall results."""
        self.flush()
        baits = {bait for (bait, _), unfinished in self._outcomes.items() if not unfinished}
        return sorted(baits - {bait for bait, _ in self._overall})

    def flush(self) -> None:
        """Wait for all background writes and commit them. Raise the error of any that failed."""
        while self._writes:
            self._writes.popleft().result()
        with self._lock:
            if self._failure:
                raise self._failure
            self._commit_pending()

    @contextmanager
    def derive_tables(self, step: str, provenance: Mapping[str, Any]) -> Iterator[Sink]:
        """Yield a function that takes tables by (bait set, tissue), to store as derived tables.

        On a normal exit they replace the earlier tables of ``step`` (such as "enrich"), and the
        report is deleted. They last until the run changes. ``provenance`` records how they were
        computed.
        """
        self.flush()
        pending = self._create_derived_batch(step, provenance)
        try:
            yield pending.write
            self._check_lease()
            self._remove_report()
            self._maintenance.commit_batch(pending.batch, pending.shared)
        except BaseException:
            with suppress(StoreError):
                self._check_lease()
                StoreMaintenance(self.directory).recover_batches()
            raise
        self._maintenance.recover_batches()
        self._save_manifest()

    def write_report(self, page: bytes) -> None:
        """Store the HTML ``page``. It lasts until the run or a derived table changes."""
        self._check_lease()
        self.directory.write(REPORT, page)
        provenance = {"distfish": get_versions()["distfish"]}
        self._maintenance.commit_batch(self._create_derived_batch("report", provenance).batch, {})
        self._save_manifest()

    def finish_run(self) -> None:
        """Commit all results, and record in the manifest whether no pair is missing or failed.

        Delete the report if the run has changed.
        """
        self.flush()
        pairs = product(self.manifest["bait_sets"], self.manifest["tissues"])
        is_complete = not any(starmap(self._is_pending, pairs))
        if self._has_changed or is_complete != self._was_complete:
            self._remove_report()  # A report may have been written during the run.
        batches = [key for key, batch in self._ledger.batches.items() if batch.kind != "derived"]
        self.manifest |= {"complete": is_complete, "batches": batches}
        self._save_manifest()

    def _is_pending(self, bait: str, tissue: str) -> bool:
        """Return whether the pair has no stored outcome, or has failed."""
        return self._outcomes.get((bait, tissue), "failed").startswith("failed")

    def _create_derived_batch(self, step: str, provenance: Mapping[str, Any]) -> PendingBatch:
        """Return an empty, uncommitted batch to replace the derived tables of ``step``.

        ``step`` is the batch's id, such as "enrich". ``provenance`` is stored in the ledger with
        it.
        """
        batch = Batch.create_empty(step, "derived", self._ledger.batches.get(step))
        batch.made.update(provenance)
        return PendingBatch(
            batch, PartitionWriter(self.directory, self._schemas, batch.staging_prefix)
        )

    def _write_results(self, kind: Kind, encoded: EncodedResults) -> None:
        """Write the partitions of ``encoded``, and add it to the uncommitted batch.

        Create that batch, of ``kind``, if there is none, and commit it if it is old or large
        enough.
        """
        self._check_lease()
        entries = self._partitions.write(encoded)
        with self._lock:
            if self._pending is None:
                number = max(map(int, filter(str.isdecimal, self._ledger.batches)), default=0)
                batch = Batch.create_empty(f"{number + 1:06}", kind)
                self._pending = PendingBatch(batch, self._partitions)
            self._pending.add_results(entries, encoded.shared)
            self._commit_if_due()

    def _commit_periodically(self) -> None:
        """Until ``close``, commit the pending batch whenever due. Save errors for ``flush``."""
        while not self._closed.wait(_MIN_COMMIT_SECONDS / 4):
            with self._lock:
                try:
                    self._commit_if_due()
                except Exception as error:
                    self._failure = error

    def _commit_if_due(self) -> None:
        """Commit the pending batch if it is old or large enough. The caller holds ``_lock``."""
        now = time.monotonic()
        interval = _COMMIT_INTERVAL_FRACTION * (now - self._start_time)
        if self._pending and (
            now - self._commit_time >= min(max(interval, _MIN_COMMIT_SECONDS), _MAX_COMMIT_SECONDS)
            or len(self._pending.batch.baits) >= _MAX_BATCH_PAIRS
            or self._pending.buffered_bytes >= _MAX_BATCH_BYTES
        ):
            self._commit_pending()

    def _commit_pending(self) -> None:
        """Commit the pending batch, if any, replacing earlier outcomes of its pairs."""
        pending, self._pending = self._pending, None
        if pending is None:
            return
        self._check_lease()
        outcomes = pending.batch.outcomes
        retried = outcomes.keys() & self._outcomes.keys()
        if retried:
            self._maintenance.drop_pairs("pairs", retried)
        self._maintenance.commit_batch(pending.batch, pending.shared)
        self._outcomes |= outcomes
        self._commit_time = time.monotonic()

    def _remove_dependent_results(self, overall: set[Pair]) -> None:
        """Delete the report, all derived tables, and the overall results of some bait sets.

        ``overall`` names those bait sets, as pairs of the form (bait set, "all").
        """
        self._check_lease()
        self._remove_report()
        self._maintenance.drop_pairs("derived")
        self._maintenance.drop_pairs("overall", overall)
        self._overall = self._overall - overall
        self._partitions.clear_placeholder_cache()
        self._has_changed = True
        self._sync_manifest()

    def _remove_report(self) -> None:
        """Delete the run's ``report.html`` and its entry in the ledger, if they exist."""
        self.directory.remove_path(REPORT)
        if "report" in self._ledger.batches:
            self._maintenance.remove_from_batch(self._ledger.batches["report"], ())

    def _sync_manifest(self) -> None:
        """Save the manifest if its record of the derived tables differs from the ledger's."""
        if self.manifest and self.manifest.get("derived", {}) != self._ledger.derived:
            self._save_manifest()

    def _save_manifest(self) -> None:
        """Write ``_run.json`` with the ledger's record of derived tables, if the lease is held.

        Raise ``StoreError`` if it is not.
        """
        self._check_lease()
        self.manifest["derived"] = self._ledger.derived
        self.directory.write(MANIFEST_FILE, json.dumps(self.manifest, indent=1).encode())

    def close(self) -> None:
        """Stop the threads and commit the finished results, whatever ended the run."""
        self._closed.set()
        self._pool.shutdown()
        self._commit_pending()


@contextmanager
def open_writer(
    directory: StorageDirectory, schemas: Collection[TableSchema] = ()
) -> Iterator[ResultWriter]:
    """Acquire the write lease of ``directory``, clean up after killed writers, and yield a writer.

    Tables are checked against ``schemas``. Finished results are committed on exit, even after an
    error. Raise ``BusyError`` if another process is writing there.
    """
    with exit_on_termination_signal(), acquire_lease(directory) as check_lease:
        writer = ResultWriter(directory, check_lease, schemas)
        try:
            writer._maintenance.recover_batches()
            writer._sync_manifest()
            yield writer
            writer.flush()
        finally:
            with suppress(StoreError):  # This fails only after another, more useful error.
                writer.close()
