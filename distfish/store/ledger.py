"""The record of the stored results, with the size of each of their files.

Results are stored in batches. A batch's file in the ledger is written last and never changed, so a
batch is committed atomically. A batch is modified by writing its next generation.

A *dataset* is a stored table. A partitioned one has a file for each pair; any other has one
*shared* file for each batch.
"""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self
from weakref import WeakKeyDictionary

from distfish.core.errors import StoreError
from distfish.core.schemas import Pair
from distfish.store.directory import StorageDirectory
from distfish.store.layout import get_partition_path

LEDGER = "_ledger"
STAGED = "_staged"
CLAIM_SUFFIX = ".dataset"
"""The suffix of an empty file in the ledger that marks a dataset's directory as managed."""

type Kind = Literal["pairs", "overall", "derived"]
"""What a batch holds: results of single tissues, over all tissues, or of the whole run. Stored."""

_BATCH_FILE = re.compile(r"(?P<name>(?P<id>\w+)\.(?P<generation>\d+)\.[\da-f]{8})\.json")


class CorruptFileError(StoreError):
    """A file of a run is missing, or differs from what was written."""

    @classmethod
    def from_path(cls, directory: StorageDirectory, path: str, remedy: str = "") -> Self:
        """Return the error for ``path`` in ``directory``. The default ``remedy`` is a rerun."""
        remedy = remedy or "Run the command that made it again: only what was lost is redone."
        return cls(f"{directory.uri.rstrip('/')}/{path} is missing or damaged. {remedy}")


class LedgerEntry(NamedTuple):
    """What one bait set wrote for one tissue."""

    pair: Pair
    sizes: dict[str, int]
    """The file sizes of its partitions, by dataset."""
    unfinished: str = ""
    """For a failed or skipped pair: its status, and a fingerprint of its row."""


class StoredFile(NamedTuple):
    """A Parquet file that the ledger lists, with its size in bytes."""

    path: str
    size: int
    pair: Pair | None
    """None for a file that many pairs share."""
    staging_prefix: str = ""
    """The prefix of ``path`` until the file is published."""


@dataclass(frozen=True)
class Batch:
    """The entries of one commit, as columns, which load several times faster than rows.

    The field names are the keys of the batch's JSON file.
    """

    name: str
    """Its id, its generation, and a random part, so that no name is ever used twice."""
    kind: Kind
    baits: list[str] = field(default_factory=list)
    tissues: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    parts: dict[str, list[int]] = field(default_factory=dict)
    """By dataset, the size of each pair's partition, or 0 if it has none."""
    shared: dict[str, int] = field(default_factory=dict)
    """By dataset, the size of the shared file."""
    made: dict[str, Any] = field(default_factory=dict)
    """The provenance of a derived batch."""

    @classmethod
    def create_empty(cls, batch_id: str, kind: Kind, earlier: Batch | None = None) -> Self:
        """Return a batch without entries, as the generation after ``earlier`` or as the first.

        ``kind`` says whether it holds per-tissue ("pairs"), "overall" or "derived" tables.
        """
        generation = int(earlier.name.split(".")[1]) + 1 if earlier else 0
        return cls(f"{batch_id}.{generation}.{uuid.uuid4().hex[:8]}", kind)

    @property
    def id(self) -> str:
        """The first component of ``name``, which all generations of this batch share."""
        return self.name.partition(".")[0]

    @property
    def staging_prefix(self) -> str:
        """The directory prefix under which a derived batch is first written; "" for others."""
        return f"{STAGED}/{self.name}/" if self.kind == "derived" else ""

    @property
    def datasets(self) -> set[str]:
        """The names of the tables for which this batch has files."""
        return {*self.parts, *self.shared}

    @property
    def pairs(self) -> Iterator[Pair]:
        """An iterator over the (bait set, tissue) pairs of this batch."""
        return zip(self.baits, self.tissues, strict=True)

    @property
    def outcomes(self) -> dict[Pair, str]:
        """By (bait set, tissue): "" if finished, or else "failed" or "skipped" and a hash.

        Empty unless this batch holds per-tissue results (the kind "pairs").
        """
        return dict(zip(self.pairs, self.unfinished, strict=True)) if self.kind == "pairs" else {}

    def iter_entries(self) -> Iterator[LedgerEntry]:
        """Yield each (bait set, tissue) pair with its partitions' file sizes and its outcome."""
        for index, pair in enumerate(self.pairs):
            sizes = {name: sizes[index] for name, sizes in self.parts.items() if sizes[index]}
            yield LedgerEntry(pair, sizes, self.unfinished[index])

    def add_entries(self, entries: Sequence[LedgerEntry]) -> None:
        """Append the pair, partition sizes and outcome of each of ``entries`` to this batch."""
        for entry in entries:
            for name in entry.sizes.keys() - self.parts.keys():
                self.parts[name] = [0] * len(self.baits)
            for name, sizes in self.parts.items():
                sizes.append(entry.sizes.get(name, 0))
            self.baits.append(entry.pair[0])
            self.tissues.append(entry.pair[1])
            self.unfinished.append(entry.unfinished)

    def get_shared_path(self, dataset: str) -> str:
        """Return the path of this batch's single file of the unpartitioned table ``dataset``."""
        return f"{dataset}/{self.name}.parquet"

    def iter_files(
        self, dataset: str, bait: str | None = None, tissue: str | None = None
    ) -> Iterator[StoredFile]:
        """Yield this batch's files of the table ``dataset``.

        If ``bait`` or ``tissue`` is given, skip the files that cannot contain its rows.
        """
        if dataset not in self.datasets or (bait is not None and bait not in self.baits):
            return
        if dataset in self.shared:
            if tissue is None or self.kind != "pairs" or tissue in self.tissues:
                path = self.get_shared_path(dataset)
                yield StoredFile(path, self.shared[dataset], None, self.staging_prefix)
            return
        for pair, size in zip(self.pairs, self.parts[dataset], strict=True):
            if size and bait in (None, pair[0]) and tissue in (None, pair[1]):
                path = get_partition_path(dataset, *pair)
                yield StoredFile(path, size, pair, self.staging_prefix)


@dataclass
class Ledger:
    """The content of the directory ``_ledger``."""

    batches: dict[str, Batch] = field(default_factory=dict)
    """The newest generation of each batch, by id."""
    claimed: set[str] = field(default_factory=set)
    """The datasets whose directories distfish manages."""
    superseded: list[str] = field(default_factory=list)
    """The paths of older generations, which a killed writer did not remove."""
    unreadable: list[str] = field(default_factory=list)
    """The paths of batch files that cannot be parsed."""

    def list_batches(self, kind: Kind) -> list[Batch]:
        """Return the current batches of ``kind``: "pairs" (per tissue), "overall" or "derived"."""
        return [batch for batch in self.batches.values() if batch.kind == kind]

    @property
    def datasets(self) -> set[str]:
        """The names of the tables for which any batch has files."""
        return {name for batch in self.batches.values() for name in batch.datasets}

    @property
    def derived(self) -> dict[str, dict[str, Any]]:
        """By id of each batch of derived tables, the record of how they were computed."""
        return {batch.id: batch.made for batch in self.list_batches("derived")}


_batch_cache: WeakKeyDictionary[StorageDirectory, dict[str, Batch]] = WeakKeyDictionary()


def read_ledger(directory: StorageDirectory) -> Ledger:
    """Return the ledger of ``directory``: the newest generation of each committed batch.

    Corrupt batch files are listed in its ``unreadable``, and do not raise. Parsed files are cached
    for each ``directory`` object.
    """
    names = directory.list_names(LEDGER)
    claimed = {name.removesuffix(CLAIM_SUFFIX) for name in names if name.endswith(CLAIM_SUFFIX)}
    matches = [match for match in map(_BATCH_FILE.fullmatch, names) if match]
    matches.sort(key=lambda match: (match["id"], int(match["generation"])))
    newest = {match["id"]: match["name"] for match in matches}
    superseded = [f"{LEDGER}/{m.string}" for m in matches if newest[m["id"]] != m["name"]]
    ledger = Ledger({}, claimed, superseded)
    cached = _batch_cache.get(directory, {})
    for batch_id, name in newest.items():
        path = f"{LEDGER}/{name}.json"
        content = b"" if name in cached else directory.read(path)
        if content is None and directory.list_names(LEDGER) != names:
            return read_ledger(directory)  # A writer has just replaced the file.
        try:
            ledger.batches[batch_id] = cached.get(name) or Batch(**json.loads(content or b""))
        except ValueError, TypeError:
            ledger.unreadable.append(path)
    _batch_cache[directory] = {batch.name: batch for batch in ledger.batches.values()}
    return ledger
