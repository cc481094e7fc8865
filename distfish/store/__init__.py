"""Store and read result tables, in a directory of Parquet files or in memory."""
