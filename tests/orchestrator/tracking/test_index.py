import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from importlib.metadata import version

import pytest
from mlflow import MlflowClient

import orch
from orch.results.cells import CellFolder
from orch.results.metrics import summary
from orch.tracking import experiment
from orch.tracking import runs as tracked
from orch.tracking.database import uri
from orch.tracking.index import Index
from tests.toys import toy_spec


@pytest.fixture(scope="module")
def trained(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "toy.yaml").write_text(
        toy_spec(data, "main: {method: [god, simplecil], seed: [1, 2]}")
    )
    return folder, str(orch.run(folder / "toy.yaml", results=folder / "results", in_process=True))


@pytest.fixture
def finished(trained, tmp_path):
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / "toy.yaml", trained[1]


def runs_in(results):
    client = MlflowClient(uri(results / "mlflow.db"))
    return client, client.search_runs([client.get_experiment_by_name("orch").experiment_id])


def test_each_cell_has_one_run_with_params_curves_and_metrics(finished, results, monkeypatch):
    monkeypatch.setattr(experiment, "PAGE", 3)
    orch.report(finished[0], results=results)
    client, runs = runs_in(results)
    assert sorted(run.data.tags["cell"] for run in runs) == sorted(
        folder.name for folder in (results / "cells").iterdir()
    )
    run = next(run for run in runs if run.info.run_name.startswith("god toy T=2 seed=2"))
    assert {"method": "god", "tasks": "2", "margin": "0.4"}.items() <= run.data.params.items()
    counts = orch.load_accuracy(finished[0], results=results).query(
        "method == 'god' and seed == 2 and readout == 'coarse'"
    )
    pooled = counts.groupby("after_task")[["correct", "total"]].sum()
    curve = 100 * pooled.correct / pooled.total
    history = client.get_metric_history(run.info.run_id, "coarse/accuracy")
    assert {point.step: point.value for point in history} == pytest.approx(curve.to_dict())
    assert run.data.metrics["coarse/average"] == pytest.approx(curve.mean())
    assert run.data.metrics["average"] == run.data.metrics["refined/average"]


def test_a_value_changed_in_mlflow_is_put_right_and_the_runs_notes_stay(finished, results):
    client, runs = runs_in(results)
    for run in runs:
        for name in {"last", "refined/last", "prototype/last"} & run.data.metrics.keys():
            client.log_metric(run.info.run_id, name, 99.9, step=1)
        client.set_tag(run.info.run_id, "mlflow.note.content", "mine")
    assert str(orch.report(finished[0], results=results)) == finished[1]
    runs = runs_in(results)[1]
    assert [run.data.tags["mlflow.note.content"] for run in runs] == ["mine"] * 4
    assert 99.9 not in [value for run in runs for value in run.data.metrics.values()]


def test_tables_follow_an_edited_formula(finished, results, monkeypatch):
    monkeypatch.setattr(tracked, "summary", lambda rows: summary(rows) | {"last": 12.34})
    assert str(orch.report(finished[0], results=results)).count("12.34 ± 0.00") == 2
    assert [run.data.metrics["last"] for run in runs_in(results)[1]] == [12.34] * 4


def test_a_truncated_template_costs_no_database(finished, results, cold_cache):
    client, runs = runs_in(results)
    client.set_tag(runs[0].info.run_id, "mine", "kept")
    cold_cache.mkdir()
    whole = (results / "mlflow.db").read_bytes()
    (cold_cache / f"mlflow-{version('mlflow')}.db").write_bytes(whole[:9000])
    assert str(orch.report(finished[0], results=results)) == finished[1]
    assert runs_in(results)[0].get_run(runs[0].info.run_id).data.tags["mine"] == "kept"


def delete_run(results):
    client, runs = runs_in(results)
    client.delete_run(runs[0].info.run_id)


def delete_experiment(results):
    client, runs = runs_in(results)
    client.delete_experiment(runs[0].info.experiment_id)


def interrupt_logging(results):
    client, runs = runs_in(results)
    client.create_run(runs[0].info.experiment_id, tags=runs[0].data.tags)


@pytest.mark.parametrize(
    "damage",
    [
        lambda results: (results / "mlflow.db").unlink(),
        lambda results: (results / "mlflow.db").write_bytes(b""),
        lambda results: (results / "mlflow.db").write_bytes(b"garbage" * 999),
        delete_run,
        delete_experiment,
        interrupt_logging,
    ],
)
def test_the_index_is_rebuilt_from_parquet(damage, finished, results):
    damage(results)
    assert str(orch.report(finished[0], results=results)) == finished[1]
    assert len(runs_in(results)[1]) == 4


def test_a_results_folder_can_move_anywhere(finished, results, tmp_path):
    moved = shutil.move(results, tmp_path / "50% of a résumé? #1")
    assert str(orch.report(finished[0], results=moved)) == finished[1]
    assert len(runs_in(moved)[1]) == 4
    assert {path.name for path in tmp_path.iterdir()} == {"toy.yaml", moved.name}


def test_the_journal_of_a_deleted_database_is_not_played_into_a_new_one(stored, results):
    Index(results).metrics(stored)
    with closing(sqlite3.connect(results / "mlflow.db")) as database:
        database.execute("PRAGMA cache_size = 1")  # so that the change reaches the file
        database.execute("UPDATE params SET value = zeroblob(5000)")
        journal = (results / "mlflow.db-journal").read_bytes()
    (results / "mlflow.db").unlink()
    (results / "mlflow.db-journal").write_bytes(journal)
    Index(results).add(stored[0])
    assert [run.data.tags["cell"] for run in runs_in(results)[1]] == [stored[0].cell]


def test_a_newer_result_replaces_the_run_and_brings_its_theory_metrics(stored, results):
    old = stored[0]
    record = old.record.model_copy(update={"theory": {"auroc": [80, 90], "none": []}})
    new = old.model_copy(update={"finished": old.finished + timedelta(1), "record": record})
    for result in (old, old, new, new):
        Index(results).add(result)
    (run,) = runs_in(results)[1]
    assert {k: v for k, v in run.data.metrics.items() if "theory" in k} == {"theory/auroc": 85}


def test_indexing_a_whole_folder_keeps_the_runs_that_a_spec_uses(finished, results):
    """Also when another spec has since stored a newer result, for other images."""
    before = {run.info.run_id for run in runs_in(results)[1]}
    folder = CellFolder(results, next(results.glob("cells/*")).name)
    newer = next(folder.results()).model_copy(deep=True)
    newer.finished += timedelta(1)
    newer.record.fingerprint["data"] = "other"
    folder.save(newer)
    Index(results).add_all()
    assert {run.info.run_id for run in runs_in(results)[1]} == before


WRITER = """
import os, sys
from pathlib import Path
from mlflow import MlflowClient
from orch.results.cells import CellFolder
from orch.tracking.index import Index

results, cell = Path(sys.argv[1]), sys.argv[2]
first = next(CellFolder(results, cell).results())
copies = [first.model_copy(update={"cell": f"cell{n}"}) for n in range(25)]
Index(results).metrics([])
children = []
for step in ("log_batch", "set_terminated", None, None):
    children.append(os.fork())
    if not children[-1]:
        index = Index(results)
        for number, result in enumerate(copies):
            if step and number == 3:
                setattr(MlflowClient, step, lambda *_, **__: os.kill(os.getpid(), 9))
            index.add(result)
        os._exit(0)
    if step:
        os.waitid(os.P_PID, children[-1], os.WEXITED | os.WNOWAIT)
print([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children])
"""


@pytest.mark.acceptance
def test_killed_and_concurrent_writers_leave_one_run_for_each_cell(stored, results):
    command = [sys.executable, "-c", WRITER, results, stored[0].cell]
    assert subprocess.check_output(command, text=True) == "[-9, -9, 0, 0]\n"
    runs = runs_in(results)[1]
    assert sorted(run.data.tags["cell"] for run in runs) == sorted(f"cell{n}" for n in range(25))
    assert {run.info.status for run in runs} == {"FINISHED"}
