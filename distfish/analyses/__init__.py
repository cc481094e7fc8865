"""One package for each analysis: its options, its science and its declaration."""
