"""A tissue as a record, the source that loads its values, and a tissue that cannot be used."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd

from distfish.core.diagnostics import Diagnostic, build_text_columns, make_diagnostic
from distfish.core.expression import Expression
from distfish.core.genes import GeneIndex
from distfish.core.modality import Modality
from distfish.core.schemas import Status
from distfish.core.tissue_names import escape_tissue_name

type Orientation = Literal["genes-in-rows", "samples-in-rows"]

_PEAK_BYTES_PER_VALUE = 28
"""Preparation holds up to seven float32 copies of a tissue."""
QUESTIONS = ("across_samples", "within_samples", "between_cells")
"""The codes of the diagnostics that say which variation of single cells is analysed."""


class TissueSource(Protocol):
    """The location of a tissue's values: a parsed file or an atlas. Loading is thread-safe."""

    def load_arrays(self, tissue: Tissue) -> dict[str, np.ndarray]:
        """Return the float32 ``values`` (gene × sample), and the other arrays of single cells."""

    def load_expression(self, tissue: Tissue) -> Expression:
        """Return the labelled values, with any preparation that the source has stored."""


class Provenance(NamedTuple):
    """How a tissue was derived from its input."""

    orientation: Orientation
    location: str = ""
    """The input that it was read from."""
    tables_digest: str = ""
    """A hash of the sample tables that it was read with; empty if there were none."""
    groups: tuple[int, ...] = ()
    """If samples were merged: for each column of the input, the sample that it is averaged into."""
    units: str = ""
    """If samples were merged: as recognised before, since means of counts are not whole."""
    cell_count: int = 0
    detected_gene_count: int = 0
    """Of single cells: the genes that are detected often enough to have values."""
    translations: pd.DataFrame | None = None
    """The names that ``--gene-names`` changed: ``name``, ``symbol`` and ``by``."""


@dataclass(frozen=True, eq=False)
class Tissue:
    """One tissue or cell type of the input. Its values stay in ``source`` until they are loaded."""

    name: str
    genes: pd.DataFrame = field(repr=False)
    """Unique ``gene`` ids, and ``symbol`` (None where there is none). Shared: do not change it."""
    samples: tuple[str, ...] = field(repr=False)
    modality: Modality
    fingerprint: str
    """A hash of the ids, samples, values and covariates."""
    source: TissueSource = field(repr=False)
    provenance: Provenance = field(repr=False)
    covariates: Mapping[str, list[Any]] = field(repr=False)
    donors: Sequence[str] = field(default=(), repr=False)
    """Of each sample, if a table names them; "" where it does not."""
    diagnostics: tuple[Diagnostic, ...] = field(default=(), repr=False)
    """What was understood or decided in reading it."""

    def __post_init__(self) -> None:
        """Append " (tissue)" to the name ``all``, reserved for results over all tissues."""
        object.__setattr__(self, "name", escape_tissue_name(self.name))

    @property
    def gene_count(self) -> int:
        """The number of genes that have values."""
        if self.modality.is_single_cell:
            return self.provenance.detected_gene_count
        return len(self.genes)

    @property
    def sample_count(self) -> int:
        return len(self.samples)

    @property
    def peak_bytes(self) -> int:
        """The memory that preparation needs, its samples × samples matrices included."""
        return _PEAK_BYTES_PER_VALUE * self.sample_count * (self.gene_count + self.sample_count)

    @cached_property
    def index(self) -> GeneIndex:
        """The cached lookup that finds rows of ``genes`` by gene id or symbol."""
        return GeneIndex(self.genes)

    def load_expression(self) -> Expression:
        """Load the values (gene × sample) from ``source``, with any stored prepared dataset."""
        return self.source.load_expression(self)


@dataclass(frozen=True, eq=False)
class TissueFailure:
    """A tissue that could not be read, or that is skipped."""

    name: str
    reason: Diagnostic
    status: Status = Status.FAILED
    diagnostics: tuple[Diagnostic, ...] = ()
    tissue: Tissue | None = None
    """The tissue, if it was read and only has too few samples. An atlas stores it even so."""

    def __post_init__(self) -> None:
        """Append " (tissue)" to the name ``all``, reserved for results over all tissues."""
        object.__setattr__(self, "name", escape_tissue_name(self.name))

    @property
    def sample_count(self) -> int:
        """The number of samples if the tissue was read and then skipped, or else 0."""
        return self.tissue.sample_count if self.tissue else 0

    @property
    def fingerprint(self) -> str:
        """The hash of the tissue's content if it was read and then skipped, or else ""."""
        return self.tissue.fingerprint if self.tissue else ""


type ReadResult = Tissue | TissueFailure


def select_ready(results: Iterable[ReadResult]) -> list[Tissue]:
    """Return the tissues that can be analysed."""
    return [result for result in results if isinstance(result, Tissue)]


def select_parsed(results: Iterable[ReadResult]) -> list[Tissue]:
    """Return the tissues that have values, including those that are skipped for their size."""
    tissues = (result if isinstance(result, Tissue) else result.tissue for result in results)
    return [tissue for tissue in tissues if tissue is not None]


def build_tissue_columns(result: ReadResult, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a tissue's modality, notes and derived values, for the result table ``tissues``.

    The keys are column names. ``attributes`` are those of its dataset, and empty if none was built.
    """
    notes = list(result.diagnostics)
    if attributes.get("missing_values"):
        notes.append(make_diagnostic("missing_values", count=int(attributes["missing_values"])))
    if "peer_converged" in attributes:
        code = "peer_converged" if attributes["peer_converged"] else "peer_not_converged"
        notes.append(make_diagnostic(code, count=int(attributes["peer_iterations"])))
    modality = result.modality.value if isinstance(result, Tissue) and attributes else ""
    return {"modality": modality} | build_fact_columns(notes) | build_text_columns("notes", notes)


def build_fact_columns(notes: Iterable[Diagnostic]) -> dict[str, Any]:
    """Return values for the result table ``tissues``, by column, extracted from a tissue's notes.

    They are the number of samples removed by merging and, for single cells: which variation is
    analysed, the annotations that identify samples, whether the values are logarithms, and the
    minimum fraction of cells in which a gene must be detected.
    """
    parameters = {note.code: note.parameters for note in notes}
    merged = parameters.get("samples_merged", {"total": 0, "count": 0})
    return {
        "merged_samples": merged["total"] - merged["count"],
        "cell_question": next((code for code in QUESTIONS if code in parameters), ""),
        "cell_strata": parameters.get("within_samples", {}).get("labels", ""),
        "cell_logarithms": "cell_logarithms" in parameters,
        "min_detection": parameters.get("min_detection", {}).get("percent", math.nan) / 100,
    }
