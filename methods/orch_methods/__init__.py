"""How one cell learns. Runs without Ray, MLflow or the orchestrator."""

from orch_methods.code.package import LOADED

LOADED.serve()
