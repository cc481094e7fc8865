"""Run the stages of any analysis on an engine, and commit their tables to a store."""
