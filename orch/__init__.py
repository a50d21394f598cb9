"""orch from Python: the command's verbs as functions, and results as DataFrames."""

from methods.errors import InputError
from orchestrator.api import (
    check,
    copy_specs,
    load_accuracy,
    load_metrics,
    methods,
    node,
    plan,
    report,
    run,
    status,
)
from orchestrator.data.verbs import check_dataset, download_dataset, import_dataset, list_datasets
from orchestrator.sweep.api import sweep, ui

__all__ = [
    "InputError",
    "check",
    "check_dataset",
    "copy_specs",
    "download_dataset",
    "import_dataset",
    "list_datasets",
    "load_accuracy",
    "load_metrics",
    "methods",
    "node",
    "plan",
    "report",
    "run",
    "status",
    "sweep",
    "ui",
]
