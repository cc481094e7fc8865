"""Bound the datasets that a session's engine holds between calls."""

from collections import defaultdict
from collections.abc import Hashable

from distfish.core.tasks import DatasetBuilder
from distfish.engine.base import Engine

MAX_DATASETS_PER_GROUP = 2


class DatasetCache:
    """A least-recently-used list of datasets for each group of sources and type of builder.

    Builders differ by options such as ``seed``, so their number is otherwise unbounded.
    """

    def __init__(self) -> None:
        self._entries: dict[tuple[Hashable, type], list[tuple[str, DatasetBuilder]]] = defaultdict(
            list
        )

    def record_use(
        self, engine: Engine, group: Hashable, name: str, builder: DatasetBuilder
    ) -> None:
        """Mark the dataset that ``builder`` made of the source ``name`` as most recently used.

        Each ``group`` (one tissue, or all pools) keeps ``MAX_DATASETS_PER_GROUP`` datasets for each
        type of builder. Beyond that, ``engine`` releases the least recently used one.
        """
        entries = self._entries[group, type(builder)]
        if (name, builder) in entries:
            entries.remove((name, builder))
        entries.append((name, builder))
        if len(entries) > MAX_DATASETS_PER_GROUP:
            engine.release(*entries.pop(0))
