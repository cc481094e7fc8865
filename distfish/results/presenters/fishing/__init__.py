"""The presentation of fishing and its probe."""
