import shutil

import pytest
from mlflow import MlflowClient

import orch
from orchestrator.store import experiment
from orchestrator.store.database import uri


@pytest.fixture
def finished(spec, results):
    path = spec("main: {method: [god, simplecil], seed: [1, 2]}")
    return path, str(orch.run(path, results=results, in_process=True))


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


def test_tables_come_from_mlflow(finished, results):
    client, runs = runs_in(results)
    for run in runs:
        client.log_metric(run.info.run_id, "refined/last", 12.34, step=1)
    assert "12.34 ± 0.00" in str(orch.report(finished[0], results=results))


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
