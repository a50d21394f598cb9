import signal
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest
from mlflow import MlflowClient

from orch import InputError, ui


def test_a_folder_without_results_is_refused(results):
    with pytest.raises(InputError, match="holds no results"):
        ui(results=results)
    assert not results.exists()


def test_a_port_that_cannot_be_had_is_refused(stored, results):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match=r"already in use; give another --port"),
    ):
        ui(results=results, port=taken.getsockname()[1])
    with pytest.raises(InputError, match="no such port"):
        ui(results=results, port=70000)


@pytest.mark.acceptance
def test_one_process_on_loopback_shows_every_result(stored, results):
    command = [sys.executable, "-m", "orch", "ui", "--results", results, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            uri, _, page = server.stdout.readline().partition("/#/experiments/")
            assert b"MLflow" in urlopen(uri).read()
            runs = MlflowClient(uri).search_runs([page.partition("/")[0]])
            assert {run.info.run_name for run in runs} == {result.name for result in stored}
            tags = MlflowClient(uri).get_experiment(page.partition("/")[0]).tags
            view = page.split()[0].partition("viewStateShareKey=")[2]
            assert "metrics.`average`" in tags[f"mlflow.sharedViewState.{view}"]
            with pytest.raises(HTTPError, match="404"):
                urlopen(f"{uri}/ajax-api/3.0/mlflow/assistant/config")
            process = psutil.Process(server.pid)
            assert process.children() == []
            assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
            server.send_signal(signal.SIGINT)
            assert server.wait(120) == 0
        finally:
            server.kill()
