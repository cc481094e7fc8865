"""Options of ``recommend``, the Gene Recommender."""

from typing import Any, Literal

from pydantic import Field, model_validator

from distfish.core.limits import MIN_SAMPLES
from distfish.options.inputs import BaitOptions, OutputOptions, SeedOptions
from distfish.options.preparation import PreparationOptions
from distfish.options.study import StudyOptions


class RecommenderMethodOptions(SeedOptions):
    """The variant of the Gene Recommender, and its random control."""

    variant: Literal["paper", "bioconductor"] = "paper"
    """Variant of the algorithm. 'paper' uses the mean of the bait genes and integer thresholds;
    'bioconductor' uses their median and tries every number of experiments."""
    normalisation: Literal["uniform", "normal"] = "uniform"
    """Distribution to which each gene's ranks are transformed."""
    random_queries: int = Field(default=100, ge=0, le=1_000)
    """Number of random gene lists that the bait is compared with. 0 skips this control."""


class RecommendCallOptions(RecommenderMethodOptions, OutputOptions):
    """The options of ``recommend`` that may differ between the calls of a session."""

    prepare: bool = False
    """Normalise the values and remove hidden factors, as for fishing. Setting any preparation
    option, or --covariates, implies this."""
    per_sample: bool = False
    """Also store and export per-sample values: the table 'contributions', and the score and profile
    of every experiment. These disclose the expression of individual samples."""


class RecommendOptions(StudyOptions, RecommendCallOptions, BaitOptions):
    """Rank genes with the Gene Recommender, in the samples where the bait is co-regulated.

    The method suits small baits, and matrices with many missing values.
    """

    min_samples: int = Field(default=5, ge=MIN_SAMPLES)
    """Skip tissues with fewer than this number of experiments (samples)."""

    @model_validator(mode="before")
    @classmethod
    def _imply_preparation(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.keys() & PreparationOptions.model_fields.keys() or values.get("covariates"):
            return values | {"prepare": True}
        return values
