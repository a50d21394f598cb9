"""How one cell learns. Runs without Ray, MLflow or the orchestrator."""
