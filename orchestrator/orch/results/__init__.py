"""The record: Parquet files, their metrics, and which of them a spec uses."""
