"""Build, store and open atlases of prepared tissues."""
