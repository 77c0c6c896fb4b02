"""The run folder: its files, its Parquet datasets and who may write them."""
