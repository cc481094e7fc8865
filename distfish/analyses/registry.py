"""The analyses by name. Each entry is a function, a command and a method of ``Session``.

This module loads no science, so that ``--help`` is quick.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from distfish.analyses.annotation.options import AnnotateOptions
from distfish.analyses.comparison.options import CompareOptions
from distfish.analyses.evaluation.options import EvaluateOptions
from distfish.analyses.fishing.options import FishOptions, ProbeOptions, SweepOptions
from distfish.analyses.ranking.options import RankOptions
from distfish.analyses.recommender.options import RecommendOptions
from distfish.options.study import StudyOptions

if TYPE_CHECKING:
    from distfish.analyses.specification import AnalysisSpec


@dataclass(frozen=True)
class Entry:
    """An analysis, with what its command needs before the analysis is imported."""

    options: type[StudyOptions]
    """Its docstring is the command's help."""
    location: str | AnalysisSpec
    """The specification, or its "module:NAME" within ``distfish.analyses``."""
    engine: str = "threads"

    @property
    def analysis(self) -> AnalysisSpec:
        """The analysis's specification, imported on demand if ``location`` is a string."""
        if not isinstance(self.location, str):
            return self.location
        spec: AnalysisSpec = resolve_name(f"distfish.analyses.{self.location}")
        return spec


REGISTRY = {
    "fish": Entry(FishOptions, "fishing.analysis:FISH"),
    "sweep": Entry(SweepOptions, "fishing.analysis:FISH", engine="ray"),
    "probe": Entry(ProbeOptions, "fishing.analysis:PROBE"),
    "recommend": Entry(RecommendOptions, "recommender.analysis:RECOMMEND"),
    "rank": Entry(RankOptions, "ranking.analysis:RANK"),
    "evaluate": Entry(EvaluateOptions, "evaluation.analysis:EVALUATE"),
    "compare": Entry(CompareOptions, "comparison.analysis:COMPARE"),
    "annotate": Entry(AnnotateOptions, "annotation.analysis:ANNOTATE"),
}
