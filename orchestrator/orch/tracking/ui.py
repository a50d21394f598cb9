"""MLflow's UI, served by this very process, so that none can be left behind."""

import json
import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from orch.results.sweeps import SweepFolder
from orch.tracking.database import local_experiment, uri
from orch.tracking.index import Index
from orch_methods.errors import InputError

HOST = "127.0.0.1"
VIEW = "orch"
PAGE = f"runs?workflowType=machine_learning&viewStateShareKey={VIEW}"


def serve(results: Path, port: int, on_ready: Callable[[str], None]) -> None:
    if not ((results / "cells").is_dir() or SweepFolder.all(results)):
        raise InputError(f"{results} holds no results; run a spec first, or name its folder")
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno or 0) if isinstance(error, OSError) else "no such port"
        raise InputError(f"cannot serve on port {port}: {reason}; give another --port") from None
    with listener:
        experiment = Index(results, local=True).add_all()
        local_experiment(results).client.set_experiment_tag(
            experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(_view(results))
        )
        environment = {
            # What `mlflow server` would tell its workers.
            "_MLFLOW_SERVER_FILE_STORE": uri(results / "mlflow.db"),
            "_MLFLOW_SERVER_ARTIFACT_ROOT": (results / "artifacts").absolute().as_uri(),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_ENABLE_AI_GATEWAY": "false",
        }
        with patch.dict(os.environ, environment):
            import uvicorn

            app = _app()
            on_ready(f"http://{HOST}:{listener.getsockname()[1]}/#/experiments/{experiment}/{PAGE}")
            config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
            uvicorn.Server(config).run([listener])


def _app() -> Any:
    """Without MLflow's assistant, which would run commands for any user of this machine."""
    with warnings.catch_warnings(action="ignore"):  # of MLflow's own deprecated imports
        from mlflow.server.assistant.api import assistant_router

        assistant_router.routes.clear()
        from mlflow.server.fastapi_app import app
    return app


def _view(results: Path) -> dict[str, list[str]]:
    """The columns that the run list opens with. MLflow's own show no metric and no param."""
    metrics, params = ["average", "last"], ["method", "dataset", "tasks", "seed"]
    for sweep in SweepFolder.all(results):
        ledger = sweep.read()
        metrics.append(f"validation/{ledger.settings.get('metric', 'average')}")
        params += [name for trial in ledger.trials[:1] for name in trial.options]
    columns = [*(f"metrics.`{name}`" for name in metrics), *(f"params.`{name}`" for name in params)]
    return {"selectedColumns": list(dict.fromkeys(columns))}
