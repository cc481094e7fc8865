"""A run as its user sees it."""

from distfish.results.results import Results, open_results

__all__ = ["Results", "open_results"]
