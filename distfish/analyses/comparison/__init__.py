"""Comparison of tissues: which partners a bait gains or loses, and where it is tighter.

A *contrast* compares one tissue with a reference tissue, or with a group of the other tissues.
"""
