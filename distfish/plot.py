"""Plots of a run. Each function returns Matplotlib Axes, and never calls ``show()``.

All except :func:`activity` take results or their directory. ``bait_set`` and ``tissue`` select what
is shown, by default the strongest result. Without ``ax``, a new figure is sized to fit the data.
"""

from distfish.plotting.activity import activity
from distfish.plotting.bait import bait_correlations, embedding, fishability
from distfish.plotting.comparison import methods, overlap, recovery, weights
from distfish.plotting.enrichment import enrichment, enrichment_across_tissues
from distfish.plotting.fishing import across_tissues, cfr_histogram, stability
from distfish.plotting.overview import overview
from distfish.plotting.recommender import experiment_scores, hit_list, leave_one_out

__all__ = [
    "across_tissues",
    "activity",
    "bait_correlations",
    "cfr_histogram",
    "embedding",
    "enrichment",
    "enrichment_across_tissues",
    "experiment_scores",
    "fishability",
    "hit_list",
    "leave_one_out",
    "methods",
    "overlap",
    "overview",
    "recovery",
    "stability",
    "weights",
]
