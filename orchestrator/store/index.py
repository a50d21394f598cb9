"""The index: one MLflow run for each cell, written only by the driver."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from filelock import FileLock

from methods.hashing import digest
from orchestrator.loopback import stay_on_loopback
from orchestrator.store.cells import Result
from orchestrator.store.database import ensure_database, uri
from orchestrator.store.metrics import by_readout, curves, summary

if TYPE_CHECKING:
    from mlflow.entities import Run

EXPERIMENT = "orch"
PAGE = 10_000


class Index:
    def __init__(self, results: Path) -> None:
        stay_on_loopback()
        from mlflow import MlflowClient

        logging.getLogger("mlflow.store").setLevel(logging.WARNING)
        path = results / "mlflow.db"
        self._lock = FileLock(results / ".mlflow.lock")
        with self._lock:
            ensure_database(path)
            self._client = MlflowClient(uri(path))
            # MLflow keeps connections for the life of the process; the file may be a new one.
            self._client._tracking_client.store.engine.dispose()
            experiment = self._client.get_experiment_by_name(EXPERIMENT)
            if experiment is None:
                artifacts = (results / "artifacts").absolute().as_uri()  # else ./mlruns
                self._experiment = self._client.create_experiment(EXPERIMENT, artifacts)
            else:
                self._experiment = experiment.experiment_id
                if experiment.lifecycle_stage == "deleted":
                    self._client.restore_experiment(self._experiment)

    def add(self, result: Result) -> None:
        with self._lock:
            self._keep_one(
                result, self._search(f"tags.cell = '{result.cell}'").get(result.cell, [])
            )

    def metrics(self, results: Iterable[Result]) -> dict[str, dict[str, float]]:
        """MLflow's metrics by cell id, after indexing any of `results` that it lacks."""
        with self._lock:
            runs = self._search("")
            return {
                result.cell: self._keep_one(result, runs.get(result.cell, [])).data.metrics
                for result in results
            }

    def _search(self, condition: str) -> "dict[str, list[Run]]":
        runs: dict[str, list[Run]] = {}
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment], condition, max_results=PAGE, page_token=token
            )
            for run in page:
                runs.setdefault(run.data.tags.get("cell", ""), []).append(run)
            if not (token := page.token):
                return runs

    def _keep_one(self, result: Result, runs: "list[Run]") -> "Run":
        """The run that shows this very result. The cell's other runs go to MLflow's bin."""
        stamp = digest(result.finished.isoformat(), result.record.matrix)
        whole = (run for run in runs if run.info.status == "FINISHED")
        kept = next((run for run in whole if run.data.tags.get("result") == stamp), None)
        for run in runs:
            if run is not kept:
                self._client.delete_run(run.info.run_id)
        return kept or self._create(result, stamp)

    def _create(self, result: Result, stamp: str) -> "Run":
        from mlflow.entities import Metric, Param

        record = result.record
        end = int(result.finished.timestamp() * 1000)
        start = end - int(sum(record.seconds.values()) * 1000)
        tags = {"cell": result.cell, "result": stamp, **record.environment}
        run = self._client.create_run(self._experiment, start, tags, result.name[:250]).info.run_id
        params = result.settings | {"tasks": len(record.task_sizes)} | result.options
        params |= {f"dataset.{key}": value for key, value in result.selection.items()}
        self._client.log_batch(
            run,
            [Metric(key, value, end, step) for key, value, step in _points(result)],
            [Param(key, str(value)) for key, value in params.items() if value is not None],
        )
        self._client.set_terminated(run, end_time=end)
        return self._client.get_run(run)


def _points(result: Result) -> Iterator[tuple[str, float, int]]:
    """(metric, value, step). The headline readout is also given with no prefix."""
    series = dict(result.record.measures)
    totals = {f"seconds/{stage}": value for stage, value in result.record.seconds.items()}
    totals |= result.record.costs
    totals |= {f"theory/{name}": fmean(each) for name, each in result.record.theory.items() if each}
    for position, (readout, rows) in enumerate(by_readout(result.record.matrix).items()):
        accuracy, metrics = curves(rows)[""], summary(rows)
        series[f"{readout}/accuracy"] = accuracy
        totals |= {f"{readout}/{name}": value for name, value in metrics.items()}
        if position == 0:
            series["accuracy"] = accuracy
            totals |= metrics
    for key, values in series.items():
        yield from ((key, value, task) for task, value in enumerate(values, start=1))
    yield from ((key, value, 0) for key, value in totals.items())
