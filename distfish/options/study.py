"""The options that all analyses share, and those of ``inspect`` and ``prepare``."""

from pydantic import Field

from distfish.core.limits import MIN_BAIT
from distfish.options.execution import ExecutionOptions
from distfish.options.inputs import BAIT_DESCRIPTION, Genes, Location
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions


class StudyOptions(ExecutionOptions, ReadOptions, PreparationOptions):
    """The options for reading, preparation and execution, which every analysis accepts."""

    def get_min_bait_size(self) -> int:
        """Return the minimum number of genes in a bait set."""
        return MIN_BAIT

    def get_min_match_count(self, bait_size: int) -> int:
        """Return how many genes of a bait set of ``bait_size`` genes a tissue must contain.

        Some analyses accept a bait of one or two genes, but so few never represent a larger bait.
        """
        return max(self.get_min_bait_size(), min(MIN_BAIT, bait_size))


class InspectOptions(ReadOptions):
    """The options of ``inspect``."""

    bait: Genes = Field(default="cholesterol", description=BAIT_DESCRIPTION)


class PrepareOptions(StudyOptions):
    """The options of ``prepare``."""

    out: Location
    """Directory or URI of the atlas. If it already contains an atlas, the tissues are added."""
    bait: Genes = "cholesterol"
    """Any genes that occur in the matrix. They are only used to detect whether genes are in rows or
    in columns."""
