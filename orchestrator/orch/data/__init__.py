"""Getting benchmarks into the data root, and checking datasets."""
