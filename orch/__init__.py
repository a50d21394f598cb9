"""orch from Python: the command's verbs as functions, and results as DataFrames."""

from methods.errors import InputError
from orchestrator.api import check, load_accuracy, load_metrics, methods, plan, report, run

__all__ = [
    "InputError",
    "check",
    "load_accuracy",
    "load_metrics",
    "methods",
    "plan",
    "report",
    "run",
]
