"""A team's MLflow server, named by MLFLOW_TRACKING_URI."""

import os
import re
import secrets
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from unittest.mock import patch

from pydantic import BaseModel, ValidationError

from orch.tracking.experiment import Experiment
from orch_methods.errors import first_cause
from orch_methods.files import write_text

NOTE = "mlflow-experiment.json"
DEFAULTS = {
    # MLflow's own would wait for minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # standard output is for tables
}


class Note(BaseModel):
    experiment: str
    folder: Path
    """Where the results folder was last seen, which tells a copy from a move."""


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def impatient() -> AbstractContextManager[object]:
    return patch.dict(os.environ, DEFAULTS | dict(os.environ))


def server_experiment(uri: str, results: Path) -> Experiment:
    from mlflow import MlflowClient

    return Experiment(MlflowClient(uri), experiment_name(results))


def experiment_name(results: Path) -> str:
    """It stays with a folder that moves. A copy whose original is still there gets its own."""
    here, note = results.resolve(), _note(results)
    if note and note.folder == here:
        return note.experiment
    if note and (_note(note.folder) != note or note.folder.samefile(here)):
        name = note.experiment
    else:
        name = f"orch {here.parent.name}/{here.name}"[:200] + f" {secrets.token_hex(4)}"
    write_text(here / NOTE, Note(experiment=name, folder=here).model_dump_json(indent=2) + "\n")
    return name


def trouble(uri: str, error: BaseException) -> str:
    """The first cause of `error`, in a line with no password."""
    reason = str(first_cause(error)).strip().partition("\n")[0][:200]
    return re.sub(r"://[^/\s]*@", "://", f"cannot use the MLflow server at {uri} ({reason})")


def _note(results: Path) -> Note | None:
    with suppress(OSError, ValidationError):
        return Note.model_validate_json((results / NOTE).read_bytes())
    return None
