"""Benchmarks. Each prints ratios measured within one run; none is a test."""
