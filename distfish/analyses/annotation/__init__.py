"""Annotation: the gene sets with which a query gene is co-expressed, and in which tissues."""
