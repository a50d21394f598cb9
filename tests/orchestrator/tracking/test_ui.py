import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import requests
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


@pytest.fixture
def served(stored, results):
    command = [sys.executable, "-m", "orch", "ui", "--results", results, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed = r"(.*)/\?token=(.*)#/experiments/(\d+)/.*viewStateShareKey=(\w+)"
            yield server, *re.match(printed, server.stdout.readline()).groups()
        finally:
            server.kill()


def test_only_the_holder_of_the_token_gets_in(served, tmp_path):
    _, uri, token, *_ = served
    create = f"{uri}/api/2.0/mlflow/experiments/create"
    body = {"name": "theirs", "artifact_location": str(tmp_path / "anywhere")}
    for wrong in ({}, {"params": {"token": "é"}}, {"headers": {"Authorization": "Bearer no"}}):
        assert requests.get(uri, **wrong).status_code == 401
        assert requests.post(create, json=body, **wrong).status_code == 401

    browser = requests.Session()
    page = browser.get(f"{uri}/?token={token}", headers={"Accept": "text/html"})
    assert "MLflow" in page.text
    assert token not in page.url
    other_page = {"Origin": "http://127.0.0.1:1"}
    assert browser.post(create, json=body, headers=other_page).status_code == 401
    assert browser.post(create, json=body, headers={"Origin": uri}).ok  # the name is still free


@pytest.mark.acceptance
def test_one_process_on_loopback_shows_every_result(served, stored, monkeypatch):
    server, uri, token, experiment, view = served
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token)
    runs = MlflowClient(uri).search_runs([experiment])
    assert {run.info.run_name for run in runs} == {result.name for result in stored}
    tags = MlflowClient(uri).get_experiment(experiment).tags
    assert "metrics.`average`" in tags[f"mlflow.sharedViewState.{view}"]
    assistant = f"{uri}/ajax-api/3.0/mlflow/assistant/config?token={token}"
    assert requests.get(assistant).status_code == 404
    process = psutil.Process(server.pid)
    assert process.children() == []
    assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
    server.send_signal(signal.SIGINT)
    assert server.wait(120) == 0
