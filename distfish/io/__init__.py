"""Readers that turn files and in-memory objects into tissues, gene sets and gene names."""
