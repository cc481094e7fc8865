"""Pooled fishing: the samples of all tissues are concatenated, and fished as one dataset."""
