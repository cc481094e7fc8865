"""A cache that keeps the report from reading small tables and discoveries more than once."""

from typing import Any, cast

import pandas as pd

from distfish.core.schemas import KEYS, STATUS
from distfish.results.presenters import get_presenter
from distfish.store.reader import ResultReader

_LARGE_TABLES = {"differences"}
"""Tables that are not partitioned by pair, but are too large to cache: they have every gene."""


def add_read_cache(reader: ResultReader) -> ResultReader:
    """Return a proxy of `reader` whose `read` caches small tables and discoveries."""
    return cast(ResultReader, _CachingReader(reader))


class _CachingReader:
    def __init__(self, reader: ResultReader) -> None:
        """Wrap `reader` with empty caches, and select the tables that are small enough to cache."""
        self._reader = reader
        self.tables = reader.tables
        names = {table.name for table in get_presenter(reader).schemas if not table.partitioned}
        self._small_tables = {STATUS} | (names - _LARGE_TABLES)
        self._cache: dict[tuple[str, ...], tuple[pd.DataFrame, dict[Any, Any]]] = {}
        """By table name and columns: all rows, and the row indices of each bait set."""
        self._discoveries: dict[str, pd.DataFrame] = {}

    def __getattr__(self, name: str) -> Any:
        """Forward any other attribute to the wrapped reader."""
        return getattr(self._reader, name)

    def read(self, name: str, *, bait: str | None = None, **filters: Any) -> pd.DataFrame:
        """Return the same rows as `ResultReader.read`, from the cache if possible."""
        if name == "cfr" and bait is not None:
            return self._read_cfr(bait, filters)
        if name not in self._small_tables or filters.keys() - {"columns"}:
            return self._reader.read(name, bait=bait, **filters)
        key = (name, *(filters.get("columns") or ()))
        if key not in self._cache:
            # All bait sets share the files of a small table, so reading one costs as much as all.
            rows = self._reader.read(name, **filters)
            self._cache[key] = rows, rows.groupby("bait_set").indices
        rows, indices = self._cache[key]
        return (rows if bait is None else rows.iloc[indices.get(bait, [])]).reset_index(drop=True)

    def _read_cfr(self, bait_set: str, filters: dict[str, Any]) -> pd.DataFrame:
        """Return the rows of `cfr` for `bait_set` and the `read` arguments `filters`.

        A read of all rows caches the discoveries, which then serve reads with `where="discovery"`.
        """
        cached, columns = self._discoveries.get(bait_set), filters.get("columns")
        row_filters = {name for name, value in filters.items() if value is not None} - {"columns"}
        # `pairs` can be ignored: the caller passes it only to skip the pairs without discoveries.
        is_cacheable = filters.get("where") == "discovery" and row_filters <= {"where", "pairs"}
        if is_cacheable and cached is not None and columns and {*columns} <= {*cached}:
            return cached[[*KEYS, *columns]]
        rows = self._reader.read("cfr", bait=bait_set, **filters)
        if not row_filters and "discovery" in rows:
            self._discoveries[bait_set] = rows[rows["discovery"]].reset_index(drop=True)
        return rows
