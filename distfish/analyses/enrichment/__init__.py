"""What the genes that a run found have in common."""
