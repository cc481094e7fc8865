"""Options of ``rank``, which ``evaluate`` shares."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from distfish.core.limits import MAX_ROUNDS, MIN_BAIT
from distfish.options.base import REPEATABLE
from distfish.options.inputs import BaitOptions, Genes, Location, OutputOptions, SeedOptions, Table
from distfish.options.study import StudyOptions

BaseMethod = Literal[
    "consensus",
    "mean",
    "median",
    "max",
    "wgcna",
    "topomap",
    "signature",
    "fuzzy",
    "network",
    "fishing",
    "recommender",
]
"""The methods that score genes directly. ``fusion`` combines their rankings."""

Method = Literal[BaseMethod, "fusion"]


class RankCallOptions(SeedOptions, OutputOptions):
    """The options of ``rank`` that may differ between the calls of a session."""

    method: Annotated[Sequence[Method] | Method, REPEATABLE] = ("consensus",)
    """Ranking method. Each method gives its own ranking."""
    fuse: Annotated[Sequence[BaseMethod] | BaseMethod, REPEATABLE] = ("mean",)
    """For --method=fusion, the methods whose rankings are combined."""
    ranking: Annotated[Genes, REPEATABLE] = ()
    """For --method=fusion, an external ranking to include: a list of genes with the best first, or
    a table with a column 'rank' or 'score'."""
    network: Location | None = None
    """For --method=network, a tab-separated edge list with two gene identifiers and a weight."""
    network_ids: Table | None = None
    """For --method=network, a table that maps the network's identifiers (such as Entrez) to the
    gene symbols of the matrix."""
    soft_power: float = Field(default=6, ge=1, le=30)
    """For --method=wgcna, the soft-thresholding power."""
    min_module_size: int = Field(default=30, ge=3)
    """For --method=wgcna, the minimum number of genes in a module."""
    support: bool | None = None
    """For --method=consensus, store each gene's score in each tissue (the table 'support'). By
    default, it is stored for up to 50 bait sets."""
    rounds: int = Field(default=1000, ge=1, le=MAX_ROUNDS)
    """For --method=fishing, the number of rounds."""
    alpha: float = Field(default=5, ge=1, le=1000)
    """For --method=fishing, the number of candidate genes in a sub-pool per bait gene."""

    @model_validator(mode="after")
    def _check_method_inputs(self) -> Self:
        """Raise `ValueError` if `method` or `fuse` is empty, or if options do not suit the methods.

        The method ``network`` and the option `network` require each other. `ranking` and a
        non-default `fuse` require the method ``fusion``.
        """
        if not self.method or not self.fuse:
            raise ValueError("--method and --fuse each need at least one method.")
        uses_network = "network" in (*self.method, *self.fuse)
        if uses_network != (self.network is not None):
            raise ValueError("The method network and --network go together; give both.")
        if "fusion" not in self.method and (self.ranking or self.fuse != ("mean",)):
            raise ValueError("--fuse and --ranking are for fusion; add --method=fusion.")
        return self


class RankOptions(StudyOptions, RankCallOptions, BaitOptions):
    """Rank all genes by their co-expression with the bait, across tissues.

    Unlike fishing, this accepts a loosely co-expressed bait, or a single gene.
    """

    def get_min_bait_size(self) -> int:
        """Return the minimum number of genes in a bait set, which depends on the methods."""
        return MIN_BAIT if {"fishing", "recommender"} & {*self.method, *self.fuse} else 1
