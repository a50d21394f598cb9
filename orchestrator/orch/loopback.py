"""Settings that keep Ray and MLflow from contacting any outside address."""

import os

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: listen on loopback only
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else workers start in a new venv, without Ray
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
}


def stay_on_loopback() -> None:
    """Call before importing either library."""
    os.environ.update(ENVIRONMENT)
