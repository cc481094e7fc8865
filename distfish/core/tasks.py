"""The types in which analyses describe work, so that any engine can run it.

A *dataset builder* turns one tissue into an xarray dataset, which the engine holds. A *task* is a
pure function of that dataset's arrays. A *plan* is a generator that yields lists of tasks, is sent
their results, and returns its output.
"""

import hashlib
from collections.abc import Callable, Generator, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from distfish.core.expression import Expression
from distfish.core.variables import DatasetAttributes

type Arrays = Mapping[str, np.ndarray]
"""The data variables of a dataset. They are shared between tasks, and read-only."""

type DatasetBuilder = Callable[[Expression], xr.Dataset]
"""Must be hashable and picklable, such as a frozen dataclass. Equal builders share one dataset."""

type Tables = dict[str, pd.DataFrame]
"""The results of one bait set in one tissue, by table name."""


class DatasetSource(Protocol):
    """A tissue or a pool of tissues, from which an engine can build datasets."""

    @property
    def name(self) -> str:
        """The key under which the engine holds the datasets."""

    @property
    def gene_count(self) -> int:
        """The number of genes that have values."""

    @property
    def sample_count(self) -> int:
        """The number of columns."""

    @property
    def peak_bytes(self) -> int:
        """The estimated peak memory of building a dataset."""

    def load_expression(self) -> Expression:
        """Load the values."""


class Task(NamedTuple):
    """The call ``function(arrays, *arguments)``, which may run anywhere, any number of times."""

    key: Hashable
    """Identifies the result. Results that share a key are summed as they arrive."""
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    progress_fraction: float = 0.0
    """The fraction of its plan's work that this task represents."""

    def run(self, arrays: Arrays) -> Any:
        """Return ``function(arrays, *arguments)``, where ``arrays`` are those of the dataset."""
        return self.function(arrays, *self.arguments)


type Plan[Output] = Generator[list[Task], dict[Any, Any], Output]
"""If a task fails, its exception is raised in the plan at the ``yield``."""


def await_task[Result](function: Callable[..., Result], *arguments: Any) -> Plan[Result]:
    """Run ``function(arrays, *arguments)`` as one task on the dataset, and return its result.

    Call it from a plan with ``yield from``.
    """
    results = yield [Task(0, function, arguments)]
    result: Result = results[0]
    return result


class BaitIndices(NamedTuple):
    """The location of a bait set's genes in one dataset."""

    indices: np.ndarray
    """The indices of the genes that are present, in ascending order."""
    missing_genes: dict[str, str]
    """The other genes, each with the reason for its absence."""


@dataclass(frozen=True, eq=False)
class TissueInfo:
    """The description of a dataset that an engine holds: everything except its values."""

    tissue: str
    genes: pd.DataFrame
    """A row for each row of the arrays: ``gene``, and ``symbol`` (missing where there is none)."""
    samples: tuple[str, ...]
    attributes: DatasetAttributes
    """The dataset's attributes, such as ``units`` and ``factors``."""
    bait_sets: Mapping[str, BaitIndices]
    dropped: Mapping[str, str] = field(default_factory=dict)
    """The genes of the input that the dataset lacks, each with the reason."""


def derive_seed(*keys: object) -> int:
    """Return a deterministic 63-bit seed, the BLAKE2b hash of ``keys``."""
    digest = hashlib.blake2b(repr([str(key) for key in keys]).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1
