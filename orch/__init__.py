"""orch from Python: the command's verbs as functions, and results as DataFrames."""

from methods.errors import InputError
from orchestrator.api import load_accuracy, load_metrics, methods, plan, report, run

__all__ = ["InputError", "load_accuracy", "load_metrics", "methods", "plan", "report", "run"]
