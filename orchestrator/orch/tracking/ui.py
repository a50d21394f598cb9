"""MLflow's UI, served by this very process, so that none can be left behind."""

import json
import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from orch.results.sweeps import SweepFolder
from orch.tracking.database import DATABASE, artifacts, local_experiment, uri
from orch.tracking.gate import Gate
from orch.tracking.index import Index
from orch.tracking.private import server_app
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
        with server_app(uri(results / DATABASE), artifacts(results)) as app:
            gate, root = Gate(app), f"http://{HOST}:{listener.getsockname()[1]}"
            on_ready(f"{root}/?token={gate.token}#/experiments/{experiment}/{PAGE}")
            config = uvicorn.Config(gate, log_level="warning", timeout_graceful_shutdown=2)
            uvicorn.Server(config).run([listener])


def _view(results: Path) -> dict[str, list[str]]:
    """The columns that the run list opens with. MLflow's own show no metric and no param."""
    metrics, params = ["average", "last"], ["method", "dataset", "tasks", "seed"]
    for sweep in SweepFolder.all(results):
        ledger = sweep.read()
        metrics.append(f"validation/{ledger.settings.get('metric', 'average')}")
        params += [name for trial in ledger.trials[:1] for name in trial.options]
    columns = [*(f"metrics.`{name}`" for name in metrics), *(f"params.`{name}`" for name in params)]
    return {"selectedColumns": list(dict.fromkeys(columns))}
