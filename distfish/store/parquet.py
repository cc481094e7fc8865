"""Convert tables between pandas, Arrow and Parquet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from distfish.core.genes import TEXT_DTYPE
from distfish.core.schemas import KEYS
from distfish.store.directory import StorageDirectory
from distfish.store.ledger import CorruptFileError, StoredFile

_ROWS_PER_GROUP = 1 << 15
_FLAG = "discovery"
"""A partition's first row group ends at the last true value, so that it can be read alone."""
_ENCODINGS = {"rank": "DELTA_BINARY_PACKED", "score": "BYTE_STREAM_SPLIT"}


def to_arrow(rows: pd.DataFrame | Mapping[str, Any]) -> pa.Table:
    """Convert ``rows`` to Arrow. Text columns are strings even if empty or all missing."""
    columns = {name: pa.Array.from_pandas(column) for name, column in rows.items()}
    for name, column in columns.items():
        if column.type in (pa.null(), pa.large_string()) or name == "symbol":
            columns[name] = column.cast(pa.string())
    return pa.table(columns)


def to_pandas_frame(table: pa.Table) -> pd.DataFrame:
    """Convert ``table`` to pandas with Arrow-backed strings, which join and sort faster."""
    return table.to_pandas(types_mapper={pa.string(): TEXT_DTYPE}.get)


def to_parquet(rows: pd.DataFrame | pa.Table | Mapping[str, Any]) -> bytes:
    """Return ``rows`` as the bytes of a compressed Parquet file, for one partition.

    The first row group ends at the last true ``discovery``, so discoveries can be read alone.
    """
    table = rows if isinstance(rows, pa.Table) else to_arrow(rows)
    encodings = {name: codec for name, codec in _ENCODINGS.items() if name in table.column_names}
    flagged: Any = np.flatnonzero(table[_FLAG].to_numpy()) if _FLAG in table.column_names else []
    split = flagged[-1] + 1 if len(flagged) else 0
    groups = [table[:split], table[split:]] if 0 < split < len(table) else [table]
    return _encode_row_groups(
        groups, use_dictionary=["method"], column_encoding=encodings, write_statistics=[_FLAG]
    )


def from_parquet(content: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    """Decode ``columns`` (by default, all) from the Parquet file ``content``."""
    return pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)


def to_shared_parquet(tables: Sequence[pa.Table]) -> bytes:
    """Return ``tables`` as one Parquet file, sorted so that one bait set can be read alone."""
    table = sort_by_pair(concat_tables(tables).combine_chunks())
    starts = range(0, len(table) or 1, _ROWS_PER_GROUP)
    groups = [table.slice(start, _ROWS_PER_GROUP) for start in starts]
    return _encode_row_groups(groups, write_statistics=[KEYS[0]])


def _encode_row_groups(groups: Sequence[pa.Table], **options: object) -> bytes:
    """Return a Parquet file with these row ``groups``. ``options`` are for ``ParquetWriter``."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, groups[0].schema, compression="zstd", **options) as writer:
        for rows in groups:
            writer.write_table(rows)
    return bytes(sink.getvalue())


def concat_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate ``tables``, widening types and filling missing columns with nulls."""
    return pa.concat_tables(tables, promote_options="permissive")


def sort_by_pair(table: pa.Table) -> pa.Table:
    """Return ``table`` stably sorted by bait set, then tissue."""
    keys = table.select([key for key in KEYS if key in table.column_names])
    if len(table) < 2:
        return table
    # The rows of a pair are consecutive, so only the first row of each run is sorted.
    changes = [pc.not_equal(column[1:], column[:-1]).to_numpy() for column in keys.columns]
    starts = np.flatnonzero(np.r_[True, np.any(changes, axis=0)])
    order = pc.sort_indices(keys.take(starts), [(key, "ascending") for key in keys.column_names])
    order = order.to_numpy().astype(int)
    if (np.diff(order) > 0).all():
        return table
    lengths = np.diff(starts, append=len(table))[order]
    offsets = starts[order] - (lengths.cumsum() - lengths)
    return table.take(np.arange(len(table)) + offsets.repeat(lengths))


def add_key_columns(table: pa.Table, keys: Mapping[str, str]) -> pa.Table:
    """Return ``table`` with the columns of ``keys``, such as ``bait_set``, moved to the front.

    A column that it lacks is added, with its value in ``keys`` in every row.
    """
    names = table.column_names
    for key in keys.keys() - names:
        table = table.append_column(key, pa.repeat(pa.scalar(keys[key], pa.string()), len(table)))
    return table.select([*keys, *(name for name in names if name not in keys)])


def read_file(
    directory: StorageDirectory,
    file: StoredFile,
    columns: Sequence[str] | None = None,
    filters: Mapping[str, Any] | None = None,
) -> pa.Table:
    """Read ``columns`` (by default, all) of the Parquet ``file``, with its bait set and tissue.

    Row groups that cannot contain the values ``filters`` (by column) are skipped; the caller still
    has to filter the rows. Raise ``CorruptFileError`` if the file is missing or damaged.
    """
    keys = dict(zip(KEYS, file.pair, strict=True)) if file.pair else {}
    with directory.wrap_errors("read from"):
        for path in dict.fromkeys([file.staging_prefix + file.path, file.path]):
            try:
                with directory.fs.open(directory.get_path(path), "rb") as source:
                    if source.seek(0, 2) != file.size:
                        break
                    parquet = pq.ParquetFile(source, pre_buffer=False)
                    return add_key_columns(_read_row_groups(parquet, columns, filters or {}), keys)
            except FileNotFoundError:
                continue
            except pa.ArrowInvalid:
                remedy = "Delete it, and run the command that made it again."
                raise CorruptFileError.from_path(directory, path, remedy) from None
    raise CorruptFileError.from_path(directory, file.path)


def _read_row_groups(
    source: pq.ParquetFile, columns: Sequence[str] | None, filters: Mapping[str, Any]
) -> pa.Table:
    """Read ``columns`` (None for all) and any ``bait_set`` and ``tissue`` columns of ``source``.

    ``filters`` maps columns to required values. Row groups whose statistics exclude one are
    skipped.
    """
    names = source.schema_arrow.names
    skipped = set()
    for name in filters.keys() & names:
        for index in range(source.num_row_groups):
            span = source.metadata.row_group(index).column(names.index(name)).statistics
            if span and span.has_min_max and not span.min <= filters[name] <= span.max:
                skipped.add(index)
    groups = [index for index in range(source.num_row_groups) if index not in skipped]
    if columns is not None:
        names = [name for name in names if name in KEYS or name in columns] or names[:1]
    return source.read_row_groups(groups, names, use_threads=False)
