"""A run in memory, with the interfaces of both ``ResultWriter`` and ``ResultReader``."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from distfish.core.schemas import KEYS, OVERALL, STATUS, UNFINISHED, Pair, Status, TableSchema
from distfish.core.tasks import Tables
from distfish.store import parquet
from distfish.store.datasets import Query
from distfish.store.encoding import EncodedResults, PairTables, Sink, get_key_values
from distfish.store.ledger import Kind
from distfish.store.reader import ResultReader
from distfish.store.stage_inputs import InputColumns, LoaderFactory

type _Layer = dict[str, dict[str, dict[str, pd.DataFrame]]]
"""The frames of one kind of batch or derived step, by table, bait set and tissue."""


def _add_results(layer: _Layer, results: Mapping[Pair, PairTables]) -> None:
    """Insert the tables of ``results`` as ``layer[table][bait_set][tissue]``, without copying.

    A table that is a mapping becomes a frame with one row.
    """
    for (bait_set, tissue), tables in results.items():
        for name, rows in tables.items():
            frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame([rows])
            layer.setdefault(name, {}).setdefault(bait_set, {})[tissue] = frame


class MemoryStore(ResultReader):
    """Holds the results of a small run as frames, and never writes a file."""

    def __init__(self, record: dict[str, Any], schemas: Collection[TableSchema] = ()) -> None:
        """Create an empty store with the manifest ``record``; reads must match ``schemas``."""
        self._schemas = {schema.name: schema for schema in schemas}
        """Tables are checked when they are read, since a commit does not convert them to Arrow."""
        self.manifest = record | {"derived": {}, "complete": True}
        self.completed_pairs: set[Pair] = set()
        """Always empty, since there is no earlier run to resume."""
        self._layers: dict[str, _Layer] = {"pairs": {}, "overall": {}}
        self._finished: set[str] = set()

    @property
    def tables(self) -> list[str]:
        """The sorted names of the run's tables."""
        return sorted({name for layer in self._layers.values() for name in layer})

    def select_rows(self, name: str, query: Query) -> pa.Table:
        """Return the part of the table ``name`` that ``query`` selects."""
        frames = [
            ((bait, tissue), rows)
            for layer in self._layers.values()
            for bait, tissues in layer.get(self.require_table(name), {}).items()
            for tissue, rows in tissues.items()
        ]
        selected = [(pair, rows) for pair, rows in frames if query.bait in (None, pair[0])]
        if query.tissue is not None:
            selected = [(p, rows) for p, rows in selected if p[1] in (OVERALL, query.tissue)]
        tables = []
        for pair, rows in selected or frames[:1]:
            table = parquet.add_key_columns(parquet.to_arrow(rows), get_key_values(name, pair))
            tables.append(query.filter_rows(name, table))
        table = parquet.sort_by_pair(parquet.concat_tables(tables))
        if name in self._schemas:
            table = self._schemas[name].conform(table)
        return query.select_columns(table)

    def prepare_loaders(self, columns: InputColumns, baits: Collection[str]) -> LoaderFactory:
        """Return a function that makes a loader of one bait set's frames, by table and tissue.

        ``columns`` maps the tables to load to their columns (None for all). ``baits`` is not used.
        """

        def get_frames(name: str, bait_set: str) -> dict[str, pd.DataFrame]:
            """Return the requested columns of the table ``name`` for ``bait_set``, by tissue.

            Tissues without rows are omitted.
            """
            frames = self._layers["pairs"].get(name, {}).get(bait_set, {}).items()
            names = columns[name]
            return {tissue: rows[names] if names else rows for tissue, rows in frames if len(rows)}

        return lambda bait, _: partial(dict, {name: get_frames(name, bait) for name in columns})

    @contextmanager
    def derive_tables(
        self, step: str, provenance: Mapping[str, Any], schemas: Collection[TableSchema] = ()
    ) -> Iterator[Sink]:
        """Yield a function that takes tables by (bait set, tissue), to store as derived tables.

        On a normal exit they replace the earlier tables of ``step``, such as "enrich", and
        ``provenance`` is recorded in the manifest. Reads are checked against ``schemas``.
        """
        self._schemas |= {schema.name: schema for schema in schemas}
        layer: _Layer = {}
        yield partial(_add_results, layer)
        self._layers[step] = layer
        self.manifest["derived"][step] = dict(provenance)

    def commit(self, kind: Kind, results: Mapping[Pair, PairTables] | EncodedResults) -> None:
        """Store ``results``, the tables by (bait set, tissue). ``kind`` is "pairs" or "overall".

        For "pairs", record which bait sets have a finished tissue, and mark the run as incomplete
        if a pair has failed.
        """
        if isinstance(results, EncodedResults):
            results = _decode_results(kind, results)
        _add_results(self._layers[kind], results)
        if kind == "pairs":
            for (bait, _), tables in results.items():
                status = np.ravel(tables[STATUS]["status"])[0]
                self.manifest["complete"] &= status != Status.FAILED
                if status not in UNFINISHED:
                    self._finished.add(bait)

    def create_grant(self) -> None:
        """Return None instead of a write permission: tasks cannot write to the driver's memory."""

    def list_pending_overall(self) -> list[str]:
        """Return the sorted bait sets due for the overall stage: all with a finished tissue."""
        return sorted(self._finished)

    def flush(self) -> None:
        """Do nothing, since commits are immediate."""


def _decode_results(kind: Kind, encoded: EncodedResults) -> Mapping[Pair, PairTables]:
    """Convert ``encoded``, with partitions as Parquet bytes, to frames by (bait set, tissue).

    Unless ``kind`` is "pairs", unpartitioned tables are split by bait set only.
    """
    results: dict[Pair, Tables] = {}
    for pair, partitions in encoded.partitions.items():
        results[pair] = {}
        for name, content in partitions.items():
            assert isinstance(content, bytes)
            results[pair][name] = parquet.to_pandas_frame(parquet.from_parquet(content))
    keys = list(KEYS if kind == "pairs" else KEYS[:1])
    for name, table in encoded.shared.items():
        for (bait, *tissue), rows in parquet.to_pandas_frame(table).groupby(keys):
            pair = (bait, tissue[0] if tissue else OVERALL)
            results[pair][name] = rows.drop(columns=keys).reset_index(drop=True)
    return results
