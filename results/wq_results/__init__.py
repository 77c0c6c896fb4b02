"""Parquet schemas and store, ranking statistics and the report."""
