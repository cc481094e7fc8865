"""Options of ``enrich``."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from distfish.options.base import REPEATABLE, Options
from distfish.options.inputs import GENE_NAMES_DESCRIPTION, Genes, Location

DEFAULT_TOP_GENE_COUNT = 100
"""The number of top-ranked genes that are tested if ``top`` is not set."""


class EnrichOptions(Options):
    """The gene sets to test, and the selection of genes to test them against."""

    gene_sets: Genes
    """Gene sets to test: a GMT file, a GAF file together with --ontology, or a list of genes in any
    format that is accepted as a bait."""
    ontology: Location | None = None
    """OBO file that defines the terms of the GAF file."""
    gene_names: Annotated[Sequence[Location], REPEATABLE] = Field(
        default=(), description=f"{GENE_NAMES_DESCRIPTION} The default is the files of the run."
    )
    top: int | None = Field(
        default=None,
        ge=1,
        description="Number of top-ranked genes to test. The default is the discoveries of "
        f"fishing, or the top {DEFAULT_TOP_GENE_COUNT} genes of a ranking.",
    )
    min_size: int = Field(default=5, ge=1)
    """Skip gene sets with fewer than this number of tested genes."""
    max_size: int = Field(default=2000, ge=1)
    """Skip gene sets with more than this number of tested genes."""
