"""Results: Parquet is the record, and MLflow its index."""
