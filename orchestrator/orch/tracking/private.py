"""Every use of MLflow's private API. pyproject.toml pins the minor version that these fit."""

import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

if TYPE_CHECKING:
    from mlflow import MlflowClient


def reconnect_without_flushes(client: MlflowClient) -> None:
    """The journal still covers a kill. After a power cut, a damaged file is made again."""
    from sqlalchemy import event

    engine = client._tracking_client.store.engine
    engine.dispose()  # MLflow keeps connections for the life of the process; the file may be new
    event.listen(engine, "connect", _skip_flushes)


def _skip_flushes(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA synchronous = OFF")


def schema_version(database: sqlite3.Connection) -> object:
    return database.execute("SELECT version_num FROM alembic_version").fetchone()


@contextmanager
def server_app(store: str, artifacts: str) -> Iterator[Any]:
    """MLflow's server, without its jobs, its gateway, and its assistant, which runs commands."""
    environment = {
        # What `mlflow server` would tell its workers.
        "_MLFLOW_SERVER_FILE_STORE": store,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": artifacts,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    with patch.dict(os.environ, environment):
        with warnings.catch_warnings(action="ignore"):  # of MLflow's own deprecated imports
            from mlflow.server.assistant.api import assistant_router

            assistant_router.routes.clear()
            from mlflow.server.fastapi_app import app
        yield app
