"""Convert a tissue's values to residual expression, independently of any bait set."""

from distfish.preparation.pipeline import prepare

__all__ = ["prepare"]
