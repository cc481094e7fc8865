"""The names and schemas of result tables, and the interface through which they are read."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from distfish.core.genes import TEXT_DTYPE

KEYS = ("bait_set", "tissue")
"""The first columns of every table."""
STATUS = "tissues"
"""The table with a row for each bait set and tissue."""
BAIT_SETS = "bait_sets"
"""The table with a row for each bait set, and no ``tissue`` column."""
OVERALL = "all"
"""The value of ``tissue`` in rows that describe all tissues."""
GENE = "gene symbol: string"
"""The definition of the columns that identify a gene."""
RANKING = "method: string, score: float64, rank: int32, direction: int8"
"""The definition of the columns that place a gene in a method's ranking."""

type Pair = tuple[str, str]
"""The names of a bait set and a tissue."""


class Status(StrEnum):
    """The outcome of one bait set in one tissue: the column ``status`` of the table ``tissues``."""

    DONE = auto()
    SKIPPED = auto()
    FAILED = auto()
    PROBED = auto()
    FISHED = auto()
    CORE = auto()
    FORCED = auto()
    UNFISHABLE = auto()
    POOLED = auto()


UNFINISHED = (Status.SKIPPED, Status.FAILED)
"""The statuses of pairs that have no result."""


@dataclass(frozen=True)
class TableSchema:
    """The declaration of one result table.

    >>> TableSchema("top", "gene", "gene symbol: string, rank?: int32").schema
    gene: string
    symbol: string
    rank: int32
    """

    name: str
    row: str
    """What one row describes."""
    definition: str
    """Comma-separated groups of column names, each with a colon and the name of an Arrow type.

    A name that ends in `?` is that of an optional column. `KEYS` are implied.
    """
    note: str = ""
    partitioned: bool = False
    """Whether each pair has its own file, as suits a table with a row for every gene."""
    internal: bool = False
    """Whether it only carries data between stages, so that `export` omits it."""

    @cached_property
    def schema(self) -> pa.Schema:
        """The Arrow schema parsed from `definition`, without `bait_set` and `tissue`."""
        fields = []
        for group in filter(None, self.definition.replace("?", "").split(",")):
            names, dtype = group.split(": ")
            fields += [(name, dtype) for name in names.split()]
        return pa.schema(fields)

    @cached_property
    def optional_columns(self) -> set[str]:
        """The names of the columns that only some options or inputs give."""
        return set(re.findall(r"(\w+)\?", self.definition))

    @cached_property
    def _types(self) -> dict[str, pa.DataType]:
        """The Arrow type of each column by name, including `bait_set` and `tissue`."""
        return dict.fromkeys(KEYS, pa.string()) | {field.name: field.type for field in self.schema}

    def conform(self, table: pa.Table) -> pa.Table:
        """Return `table` with the declared types, in its own order of columns.

        Raises `ValueError` if a column is undeclared, is required and absent, or cannot be cast.
        """
        names = table.schema.names
        invalid = (self._types.keys() ^ names) - {*KEYS, *self.optional_columns}
        if invalid:
            raise ValueError(f"Table {self.name} has missing or undeclared columns: {invalid}.")
        types = [self._types[name] for name in names]
        if types == table.schema.types:
            return table
        return table.cast(pa.schema(zip(names, types, strict=True)))

    def make_empty_table(self, optional_columns: Collection[str] = ()) -> pd.DataFrame:
        """Return a table without rows that has the required columns and `optional_columns`."""
        omitted = self.optional_columns.difference(optional_columns)
        table = self.schema.empty_table().drop_columns(omitted)
        return table.to_pandas(types_mapper={pa.string(): TEXT_DTYPE}.get)


def define_columns(defaults: Mapping[str, Any]) -> str:
    """Return column definitions such as "a: int64, b: string", typed by the values `defaults`."""
    return ", ".join(f"{name}: {pa.scalar(value).type}" for name, value in defaults.items())


class TableReader(Protocol):
    """Read-only access to the tables of a run, wherever they are stored."""

    manifest: dict[str, Any]
    """The run's manifest."""

    @property
    def tables(self) -> list[str]:
        """The names of the tables that the run has."""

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
        """Return the rows of table ``name`` that pass all filters; None means no filter.

        ``where`` names a column that must be true, ``top`` is the maximum ``rank``, ``genes`` are
        ids, and ``pairs`` are (bait set, tissue) names. ``bait_set`` and ``tissue`` precede
        ``columns``.
        """

    def require_table(self, name: str) -> str:
        """Return ``name``, or raise ``InputError`` if the run has no such table."""
