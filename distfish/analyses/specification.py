"""How an analysis declares itself. Its function, command and stored tables follow from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from distfish.core.genes import BaitSet
from distfish.core.schemas import TableReader, TableSchema
from distfish.core.tasks import Arrays, DatasetBuilder, Plan, Tables, TissueInfo
from distfish.core.tissue import Tissue
from distfish.io.gene_sets.baits import read_baits

type BatchOutput = Mapping[str, tuple[Mapping[str, Mapping[str, Any]], Tables]]
"""By bait set: its values for the table ``tissues``, by tissue, and its tables over all tissues."""


@dataclass(frozen=True)
class Stage[Parameters]:
    """The work that is done for each bait set, in one tissue or over all tissues.

    Its functions may run in another process, so they must be picklable.
    """

    builder: DatasetBuilder | None = None
    """Builds the dataset that tasks read, from a tissue or from the pool."""
    inputs: Mapping[str, list[str] | None] = field(default_factory=dict)
    """The tables of the tissue stage that ``aggregate`` reads, with their columns (None for all).
    It always receives ``tissues`` too."""
    aggregate: Callable[[Parameters, str, Mapping[str, Tables]], Tables] | None = None
    """``aggregate(parameters, bait_set, inputs_by_tissue)`` runs first, as one task."""
    plan: Callable[[Parameters, TissueInfo, str, Tables], Plan[Tables]] | None = None
    """``plan(parameters, info, bait_set, aggregated)`` returns the tables to store. In a tissue,
    its table ``tissues`` has one row, with the analysis's status columns."""
    run_batch: Callable[[Arrays, Parameters, TissueInfo], BatchOutput] | None = None
    """Replaces the plans of both stages with one task for ``batch_size`` bait sets in the pool."""
    batch_size: int | None = None


class Pooling[Parameters](NamedTuple):
    """How tissues are joined into the pool, on which the overall stage builds its dataset."""

    plan_part: Callable[[Parameters, TissueInfo], Plan[Arrays]]
    """Extracts the arrays that the pool needs of a tissue. They are never stored with the run."""
    select_bait_sets: Callable[[pd.DataFrame], set[str]] = lambda status: set(status["bait_set"])
    """Chooses the bait sets that need the pool, from their rows of ``tissues``."""


@dataclass(frozen=True)
class Workflow[Parameters]:
    """The stages of one call. The workflow itself stays on the driver."""

    get_parameters: Callable[[Sequence[str]], Parameters]
    """Returns what the stages' functions need for the named bait sets, and no more."""
    tissue_stage: Stage[Parameters]
    overall_stage: Stage[Parameters] | None = None
    """Its tables have the tissue ``all``, and are recomputed when a tissue is added."""
    pooling: Pooling[Parameters] | None = None
    derive_tables: Callable[[TableReader], Tables] | None = None
    """Computes tables of the whole run, when all others are stored."""
    derived_from: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By derived table, a description of its other inputs. A change recomputes the table."""
    fingerprints: Mapping[str, Any] = field(default_factory=dict)
    """Whatever decides results besides the options, such as the hash of a file's content."""

    @property
    def is_batched(self) -> bool:
        """Whether the overall stage also computes the results of single tissues."""
        return self.overall_stage is not None and self.overall_stage.run_batch is not None


class AnalysisInputs(NamedTuple):
    """What an analysis may inspect before any work starts."""

    tissues: Sequence[Tissue]
    bait_sets: Mapping[str, BaitSet]
    earlier_run: TableReader | None
    """The run that this call continues."""
    core_count: int

    @property
    def tissue_names(self) -> list[str]:
        """The tissues of this call and of the earlier run, sorted."""
        earlier_names = self.earlier_run.manifest["tissues"] if self.earlier_run else ()
        return sorted({*earlier_names, *(tissue.name for tissue in self.tissues)})


@dataclass(frozen=True)
class AnalysisSpec:
    """The declaration of an analysis. ``analyses/registry.py`` pairs it with its options."""

    name: str
    tables: tuple[TableSchema, ...]
    build_workflow: Callable[[Any, AnalysisInputs], Workflow[Any]]
    """Validates the options against the inputs, and returns the stages to run."""
    status: Mapping[str, Any] = field(default_factory=dict)
    """Its columns of the table ``tissues``, with their values for a pair that has no result."""
    read_bait_sets: Callable[[Any], dict[str, BaitSet]] = lambda options: read_baits(options.bait)
    presenter: str | type = "base:Presenter"
    """The class that describes runs, or its "module:Class" in ``distfish.results.presenters``."""
