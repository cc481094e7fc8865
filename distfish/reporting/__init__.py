"""The HTML report, a single self-contained file. ``script/types.js`` describes its JSON."""
