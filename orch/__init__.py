"""orch from Python: the command's verbs as functions, and results as DataFrames."""

from methods.errors import InputError
from orchestrator.api import (
    check,
    copy_specs,
    load_accuracy,
    load_metrics,
    methods,
    plan,
    report,
    run,
    status,
)

__all__ = [
    "InputError",
    "check",
    "copy_specs",
    "load_accuracy",
    "load_metrics",
    "methods",
    "plan",
    "report",
    "run",
    "status",
]
