"""orch from Python: the command's verbs as functions, and results as DataFrames."""

from orch.api import (
    accept,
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
    sweep,
    ui,
)
from orch.data.verbs import check_dataset, download_dataset, import_dataset, list_datasets
from orch_methods.errors import InputError

__all__ = [
    "InputError",
    "accept",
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
