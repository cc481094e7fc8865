"""Options of ``compare``."""

from pydantic import Field

from distfish.core.tissue_names import TissueName
from distfish.options.inputs import BaitOptions, OutputOptions, SeedOptions
from distfish.options.study import StudyOptions


class CompareCallOptions(SeedOptions, OutputOptions):
    """The options of ``compare`` that may differ between the calls of a session."""

    reference: TissueName | None = None
    """Tissue or condition that all others are compared with. By default, the first of two in
    alphabetical order; with three or more, each is compared with the rest."""
    fdr: float = Field(default=0.05, gt=0, lt=1)
    """False discovery rate: the maximum q-value of a gene that is reported as changed."""


class CompareOptions(StudyOptions, CompareCallOptions, BaitOptions):
    """Test for differences in co-expression with the bait between tissues or conditions.

    Reports the genes that gain, lose or reverse their correlation with the bait.
    """
