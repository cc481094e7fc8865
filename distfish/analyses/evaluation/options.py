"""Options of ``evaluate``."""

from pydantic import Field

from distfish.analyses.ranking.options import RankCallOptions
from distfish.core.limits import MAX_BAIT, MIN_BAIT
from distfish.options.inputs import Genes
from distfish.options.study import StudyOptions


class EvaluateCallOptions(RankCallOptions):
    """The options of ``evaluate`` that may differ between the calls of a session."""

    gene_sets: Genes
    """Gene sets whose held-out members the methods should recover: a GMT file or a gene list."""
    bait_size: int = Field(default=20, ge=MIN_BAIT, le=MAX_BAIT)
    """Number of genes drawn from each gene set as its bait, up to half of the set. Not used if
    --bait is set."""


class EvaluateOptions(StudyOptions, EvaluateCallOptions):
    """Measure how well ranking methods recover held-out members of gene sets.

    Each method is compared with a control that does not use the bait.
    """

    bait: Genes | None = None
    """Bait sets, each named after its gene set; with a single gene set, any name is accepted. By
    default, a bait is drawn at random from each gene set."""
