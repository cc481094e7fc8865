"""Options of ``annotate``."""

from typing import Annotated

from pydantic import Field

from distfish.analyses.enrichment.options import EnrichOptions
from distfish.core.limits import MIN_BAIT
from distfish.options.base import REPEATABLE
from distfish.options.inputs import Genes, Location, OutputOptions, SeedOptions
from distfish.options.study import StudyOptions

_DESCRIPTIONS = {name: field.description for name, field in EnrichOptions.model_fields.items()}


class AnnotateCallOptions(SeedOptions, OutputOptions):
    """The options of ``annotate`` that may differ between the calls of a session."""

    gene_sets: Genes = Field(description=_DESCRIPTIONS["gene_sets"])
    ontology: Location | None = Field(default=None, description=_DESCRIPTIONS["ontology"])
    min_size: int = Field(default=5, ge=MIN_BAIT, description=_DESCRIPTIONS["min_size"])
    max_size: int = Field(default=2000, ge=MIN_BAIT, description=_DESCRIPTIONS["max_size"])
    controls: int = Field(default=2500, ge=500)
    """Number of random control genes. A gene's p-values are computed from the 20% of the controls
    with the most similar expression level."""


class AnnotateOptions(StudyOptions, AnnotateCallOptions):
    """Rank gene sets by their co-expression with each given gene.

    This suggests which processes a gene belongs to, and in which tissues.
    """

    genes: Annotated[Genes, REPEATABLE]
    """Genes to annotate: one gene, a comma-separated list, or a file of genes."""

    def get_min_bait_size(self) -> int:
        """Return 1, because each gene is annotated separately."""
        return 1

    def get_min_match_count(self, bait_size: int) -> int:
        """Return 1 for any ``bait_size``, because each gene is annotated separately."""
        return 1
