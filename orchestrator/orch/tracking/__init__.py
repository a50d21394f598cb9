"""MLflow: the index of the results, and its UI."""
