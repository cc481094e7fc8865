"""Encode the results of pairs in the process that computed them, to offload the driver."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from distfish.core.schemas import BAIT_SETS, KEYS, STATUS, Pair, TableSchema
from distfish.store.parquet import add_key_columns, concat_tables, to_arrow

type PairTables = Mapping[str, pd.DataFrame | Mapping[str, Any]]
"""Tables by name. A mapping has an array or a scalar for each column, and is cheaper to build."""
type Sink = Callable[[Mapping[Pair, PairTables]], None]
"""Adds tables, by pair, to a derived batch."""


class EncodedResults(NamedTuple):
    """The tables of several pairs, ready to be committed."""

    partitions: dict[Pair, dict[str, pa.Table | bytes | int]]
    """For every pair, its partitions by table: as rows, as Parquet, or as a file size."""
    shared: dict[str, pa.Table]
    """The unpartitioned tables of all pairs, with their key columns."""
    unfinished: dict[Pair, str]
    """For each failed or skipped pair, the result of ``describe_unfinished``."""

    @property
    def datasets(self) -> set[str]:
        """The names of all tables in these results, partitioned or not."""
        return {*self.shared, *(name for tables in self.partitions.values() for name in tables)}

    def exclude_pairs(self, pairs: Collection[Pair]) -> Self:
        """Return these results without the (bait set, tissue) ``pairs``.

        Those must be failed or skipped, and so have only a row of the status table ``tissues``.
        """
        if not pairs:
            return self
        rows = zip(*(self.shared[STATUS][key].to_pylist() for key in KEYS), strict=True)
        status = self.shared[STATUS].filter([pair not in pairs for pair in rows])
        parts = {pair: tables for pair, tables in self.partitions.items() if pair not in pairs}
        return self._replace(partitions=parts, shared=self.shared | {STATUS: status})


def get_key_values(dataset: str, pair: Pair) -> dict[str, str]:
    """Return ``{"bait_set": ..., "tissue": ...}`` for ``pair`` in the table ``dataset``.

    The table ``bait_sets`` has no ``tissue``.
    """
    return dict(zip(KEYS[:1] if dataset == BAIT_SETS else KEYS, pair, strict=False))


def describe_unfinished(status: pd.DataFrame | Mapping[str, Any] | None) -> str:
    """Return "failed <hash>" or "skipped <hash>" for such a pair's ``status`` row, or else "".

    ``status`` is its row of ``tissues``, all of which is hashed. A retry that gives the same string
    has changed nothing, and invalidates nothing.
    """
    outcome = None if status is None else np.ravel(status["status"])[0]
    if status is None or outcome not in ("failed", "skipped"):
        return ""
    row = repr([str(np.ravel(status[name])[0]) for name in status]).encode()
    return f"{outcome} {hashlib.sha256(row).hexdigest()[:12]}"


def encode_results(
    results: Mapping[Pair, PairTables] | EncodedResults, schemas: Collection[TableSchema]
) -> EncodedResults:
    """Convert ``results``, the tables by (bait set, tissue), to Arrow, checked against ``schemas``.

    A partitioned table stays separate for each pair; if empty, it is kept only for the first pair,
    so that its columns are known. Other tables are concatenated, with ``bait_set`` and ``tissue``
    added where absent. A failed or skipped pair keeps only its status row. Results that are already
    encoded are returned unchanged.
    """
    if isinstance(results, EncodedResults):
        return results
    encoded = EncodedResults({pair: {} for pair in results}, {}, {})
    tables: dict[str, list[pa.Table]] = defaultdict(list)
    mappings: dict[tuple[str, ...], list[Mapping[str, Any]]] = defaultdict(list)
    seen_names: set[str] = set()
    declared = {schema.name: schema for schema in schemas}
    for pair, pair_tables in results.items():
        outcome = describe_unfinished(pair_tables.get(STATUS))
        if outcome:
            encoded.unfinished[pair] = outcome
            pair_tables = {STATUS: pair_tables[STATUS]}
        for name, rows in pair_tables.items():
            if name in declared and declared[name].partitioned:
                table = declared[name].conform(to_arrow(rows))
                if len(table) or name not in seen_names:
                    encoded.partitions[pair][name] = table
                seen_names.add(name)
            elif isinstance(rows, pd.DataFrame):
                tables[name].append(add_key_columns(to_arrow(rows), get_key_values(name, pair)))
            else:
                mappings[name, *rows].append(get_key_values(name, pair) | dict(rows))
    for (name, *_), group in mappings.items():
        tables[name].append(to_arrow(_concat_mappings(group)))
    for name, chunks in tables.items():
        table = concat_tables(chunks).combine_chunks()
        encoded.shared[name] = declared[name].conform(table) if name in declared else table
    return encoded


def _concat_mappings(tables: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Concatenate ``tables``, which have the same columns. Scalars are repeated for each row."""
    arrays = [name for name, value in tables[0].items() if isinstance(value, np.ndarray)]
    lengths = [len(table[arrays[0]]) if arrays else 1 for table in tables]
    columns = {}
    for name in tables[0]:
        values = [table[name] for table in tables]
        if name in arrays:
            columns[name] = np.concatenate(values)
        else:
            dtype = object if isinstance(values[0], str) else None
            columns[name] = np.array(values, dtype).repeat(lengths)
    return columns
