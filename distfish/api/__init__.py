"""The public functions and ``Session``, which validate options and call the pipeline."""
