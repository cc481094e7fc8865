"""The types of inputs, and the options for the bait, the output directory and the seed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import Field

from distfish.options.base import Options

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    class AnnDataLike(Protocol):
        """An ``AnnData`` object, without a dependency on the optional package ``anndata``."""

        @property
        def var_names(self) -> Any: ...

    type Location = str | os.PathLike[str]
    type Table = Location | pd.DataFrame | Mapping[Any, Any]
    type SingleMatrix = Location | pd.DataFrame | xr.DataArray | xr.Dataset | AnnDataLike
    type Matrix = SingleMatrix | Sequence[Matrix] | Mapping[str, Matrix]
    type Genes = Location | pd.DataFrame | Iterable[Genes | int] | Mapping[str, Genes]
else:
    # The readers validate these values, and importing pandas would slow down `--help`. The
    # aliases keep their names, from which signatures, docstrings and metavars are derived.
    type Location = Any
    type Table = Any
    type Matrix = Any
    type Genes = Any

BAIT_DESCRIPTION = (
    "Genes known to belong to the process: a file of genes, a GMT file with one bait set per line, "
    "a comma-separated list, or 'cholesterol' for the built-in set."
)
GENE_NAMES_DESCRIPTION = (
    "Nomenclature file for matching genes by former symbol, identifier or mouse orthologue: HGNC's "
    "complete set, NCBI's gene_info or MGI's HGNC_AllianceHomology.rpt."
)


class BaitOptions(Options):
    """The bait of an analysis."""

    bait: Genes = Field(description=BAIT_DESCRIPTION)


class OutputOptions(Options):
    """The destination of the results."""

    out: Location | None = None
    """Directory or URI for the results. If it already contains this run, the run is resumed."""


class SeedOptions(Options):
    """The seed of a randomized analysis."""

    seed: int = Field(default=0, ge=0)
    """Random seed. The same inputs and seed give the same results."""
