"""Files, signals and temporary directories."""
