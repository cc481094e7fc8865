"""Measure how well rankings recover held-out genes, and how much they overlap between tissues."""
