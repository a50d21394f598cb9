import re
import shutil
import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from mlflow import MlflowClient

import orch
from orch.results.cells import CellFolder
from orch.tracking.index import Index
from orch.tracking.server import experiment_name


@pytest.fixture
def port():
    """Ours, and refusing connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


def test_an_experiment_follows_a_moved_folder_and_not_a_copy(results, tmp_path):
    results.mkdir()
    name = experiment_name(results)
    moved = results.rename(tmp_path / "moved")
    assert experiment_name(moved) == name
    (tmp_path / "link").symlink_to(moved)
    assert experiment_name(tmp_path / "link") == name
    copy = shutil.copytree(moved, results)
    assert experiment_name(copy) == experiment_name(copy) != name
    assert experiment_name(moved) == name


def test_a_run_with_the_server_down_keeps_its_results_and_reports(
    spec, results, port, monkeypatch, caplog
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@{address(port)}")
    path = spec("main: {method: simplecil, seed: [1, 2, 3]}")
    report = orch.run(path, results=results, in_process=True)
    assert len(report.trained) == 3
    warnings = [each.message for each in caplog.records if each.name.startswith("orch.")]
    assert 1 <= len(warnings) <= 2  # for the training and the report, not for each cell
    assert f"server at http://{address(port)} (" in warnings[0]
    assert "refused" in warnings[0]
    assert "hunter2" not in caplog.text
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert str(orch.report(path, results=results)) == str(report)


def test_a_server_that_never_answers_is_given_up_on(stored, results, port, monkeypatch, caplog):
    port.listen()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{address(port)}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    assert Index(results).metrics(stored).keys() == {result.cell for result in stored}
    assert "timed out" in caplog.text


@pytest.mark.acceptance
def test_folders_share_a_server_without_touching_each_others_runs(
    stored, results, tmp_path, monkeypatch, capsys, caplog
):
    (tmp_path / "server" / "cells").mkdir(parents=True)
    command = [sys.executable, "-m", "orch", "ui", "--results", tmp_path / "server", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            uri, token = re.match(r"(.*)/\?token=(.*)#", server.stdout.readline()).groups()
            monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token)
            client = MlflowClient(uri)
            client.search_experiments()  # it waits for the server's first answer
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

            def runs(folder):
                experiment = client.get_experiment_by_name(experiment_name(folder))
                return {run.info.run_id for run in client.search_runs([experiment.experiment_id])}

            metrics = Index(results).metrics(stored)
            first = runs(results)
            assert len(first) == 2
            assert not (results / "mlflow.db").exists()

            copy = shutil.copytree(results, tmp_path / "copy")
            newer = stored[0].model_copy(update={"finished": stored[0].finished + timedelta(1)})
            CellFolder(copy, newer.cell).save(newer)
            Index(copy).add(newer)
            assert len(runs(copy)) == 1

            moved = results.rename(tmp_path / "moved")
            index = Index(moved)
            assert index.metrics(stored) == metrics
            assert runs(moved) == first
            assert "cannot use" not in caplog.text
        finally:
            server.kill()
    assert index.metrics(stored) == metrics
    assert "cannot use" in caplog.text
    assert capsys.readouterr().out == ""
