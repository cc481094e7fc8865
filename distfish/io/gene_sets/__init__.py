"""Readers of bait sets, other gene sets, rankings and networks."""
