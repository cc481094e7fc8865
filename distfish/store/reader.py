"""Read the tables of a run, from a directory or from memory."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa

from distfish.core.errors import InputError, StoreError
from distfish.core.schemas import BAIT_SETS, STATUS, Pair, TableSchema
from distfish.store.datasets import Query, list_datasets, read_dataset
from distfish.store.directory import StorageDirectory
from distfish.store.encoding import Sink
from distfish.store.ledger import LEDGER, CorruptFileError, read_ledger
from distfish.store.manifest import read_manifest
from distfish.store.migration import is_migration_needed, migrate_bait_sets, migrate_tissues
from distfish.store.stage_inputs import InputColumns, LoaderFactory, build_loader_factory
from distfish.store.writer import open_writer


class ResultReader(ABC):
    """Read access to the tables of a run. A run in memory has no directory."""

    manifest: dict[str, Any]
    """The content of ``_run.json``."""
    directory: StorageDirectory | None = None

    @property
    @abstractmethod
    def tables(self) -> list[str]:
        """The sorted names of the run's tables."""

    @abstractmethod
    def select_rows(self, name: str, query: Query) -> pa.Table:
        """Return the part of the table ``name`` that ``query`` selects."""

    @abstractmethod
    def derive_tables(
        self, step: str, provenance: Mapping[str, Any], schemas: Collection[TableSchema] = ()
    ) -> AbstractContextManager[Sink]:
        """Yield a function that takes tables by (bait set, tissue), to store as derived tables.

        On exit they replace the earlier tables of ``step``, such as "enrich". ``provenance``
        records how they were computed, and they are checked against ``schemas``.
        """

    def read(
        self,
        name: str,
        *,
        bait: str | None = None,
        tissue: str | None = None,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        top: int | None = None,
        genes: Sequence[str] | None = None,
        pairs: Collection[Pair] | None = None,
    ) -> pd.DataFrame:
        """Return the selected rows of the table ``name``, sorted by bait set and tissue.

        The key columns precede ``columns``. ``where`` names a column that must be true, ``top`` is
        the maximum ``rank``, and ``genes`` are ids. Only the partitions of ``pairs`` are opened.
        """
        return self.select_rows(
            name, Query(bait, tissue, columns, where, top, genes, pairs)
        ).to_pandas()

    @abstractmethod
    def prepare_loaders(self, columns: InputColumns, baits: Collection[str]) -> LoaderFactory:
        """Return a function that makes a picklable loader of one bait set's per-tissue results.

        It accepts any of ``baits``. ``columns`` maps the tables to load to their columns (None for
        all).
        """

    def require_table(self, name: str) -> str:
        """Return ``name``, or raise ``InputError`` if the run has no such table."""
        tables = self.tables
        if name not in tables:
            raise InputError(f"This run has no table {name!r}; it has {', '.join(tables)}.")
        return name


class DirectoryReader(ResultReader):
    """Reads a run from its directory, in any format version."""

    directory: StorageDirectory

    def __init__(self, directory: StorageDirectory) -> None:
        """Read the manifest of ``directory``. Raise ``StoreError`` if it holds no intact run."""
        self.directory = directory
        self.reload_manifest()

    def reload_manifest(self) -> None:
        """Read the manifest again, and verify that the ledger has all batches that it lists."""
        manifest = read_manifest(self.directory)
        if manifest is None:
            raise StoreError(f"There are no distfish results in {self.directory.uri}.")
        ledger = read_ledger(self.directory)
        missing = set(manifest.get("batches", ())) - ledger.batches.keys()
        if missing:
            raise CorruptFileError.from_path(self.directory, f"{LEDGER}/{min(missing)}.*")
        self.manifest = manifest | {"derived": ledger.derived}  # After a kill, the file can lag.

    @property
    def tables(self) -> list[str]:
        """The sorted names of the run's tables."""
        return list_datasets(self.directory, self.manifest["format_version"])

    def select_rows(self, name: str, query: Query) -> pa.Table:
        """Return the selected part of the table ``name``, migrated to the current format."""
        version = self.manifest["format_version"]
        is_outdated = version < 4 and name in (STATUS, BAIT_SETS)
        if not is_outdated or not (query.where or is_migration_needed(query.columns)):
            return read_dataset(self.directory, name, query)
        rows = read_dataset(
            self.directory, name, query._replace(columns=None, where=None)
        ).to_pandas()
        rows = migrate_tissues(rows, version) if name == STATUS else migrate_bait_sets(rows)
        table = pa.Table.from_pandas(rows, preserve_index=False)
        return query.select_columns(query.filter_rows(name, table))

    def prepare_loaders(self, columns: InputColumns, baits: Collection[str]) -> LoaderFactory:
        """Return a function that makes a picklable loader of one bait set's per-tissue results.

        It accepts any of ``baits``. ``columns`` maps the tables to load to their columns (None for
        all).
        """
        return build_loader_factory(self.directory, columns, baits)

    @contextmanager
    def derive_tables(
        self, step: str, provenance: Mapping[str, Any], schemas: Collection[TableSchema] = ()
    ) -> Iterator[Sink]:
        """Acquire the write lease, and yield a function that takes tables by (bait set, tissue).

        On exit they replace the derived tables of ``step``, such as "enrich". ``provenance``
        records how they were computed, and they are checked against ``schemas``.
        """
        with (
            open_writer(self.directory, schemas) as writer,
            writer.derive_tables(step, provenance) as sink,
        ):
            yield sink
        self.reload_manifest()
