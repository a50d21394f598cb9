"""MLflow's UI, served by this very process, so that none can be left behind."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from methods.errors import InputError
from orchestrator.store.database import uri
from orchestrator.store.index import Index
from orchestrator.store.sweeps import SweepFolder

HOST = "127.0.0.1"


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
        environment = {
            # What `mlflow server` would tell its workers.
            "_MLFLOW_SERVER_FILE_STORE": uri(results / "mlflow.db"),
            "_MLFLOW_SERVER_ARTIFACT_ROOT": (results / "artifacts").absolute().as_uri(),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        with patch.dict(os.environ, environment):
            import uvicorn
            from mlflow.server.fastapi_app import app

            on_ready(f"http://{HOST}:{listener.getsockname()[1]}/#/experiments/{experiment}/runs")
            config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
            uvicorn.Server(config).run([listener])
