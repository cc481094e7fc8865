"""The implementation of `distfish.plot`."""
