"""The index: one MLflow run for each cell, sweep and trial, written only by the driver."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock

from orch.loopback import stay_on_loopback
from orch.results.cells import CellFolder, Result
from orch.results.sweeps import SweepFolder
from orch.tracking.database import local_experiment
from orch.tracking.experiment import Experiment
from orch.tracking.runs import cell_run, stamp, sweep_run, trial_run
from orch.tracking.server import impatient, server_experiment, server_uri, trouble
from orch_methods.hashing import digest

if TYPE_CHECKING:
    from mlflow.entities import Run

T = TypeVar("T")
Metrics = dict[str, dict[str, float]]  # by cell id


class Index:
    """On the team's server if one is named, unless `local`; and in mlflow.db once that fails."""

    def __init__(self, results: Path, local: bool = False) -> None:
        stay_on_loopback()
        self._results = results
        self._lock = FileLock(results / ".mlflow.lock")
        self._server = None if local else server_uri()
        self._experiment: Experiment | None = None

    def add(self, result: Result) -> None:
        def add(experiment: Experiment) -> None:
            runs = experiment.runs("cell", f"tags.cell = '{result.cell}'")
            _keep_cell(experiment, runs[result.cell], [result])

        self._use(add)

    def metrics(self, results: Iterable[Result]) -> Metrics:
        """MLflow's metrics by cell id, after indexing any of `results` that it lacks."""
        return self._use(partial(_metrics, list(results)))

    def add_sweep(self, sweep: SweepFolder) -> None:
        self._use(partial(_keep_sweep, sweep))

    def add_all(self) -> str:
        """Index every cell and sweep in the results folder, and return the experiment's id."""

        def add_all(experiment: Experiment) -> str:
            runs = experiment.runs("cell")
            for path in self._results.glob("cells/*"):
                if results := list(CellFolder(self._results, path.name).results()):
                    _keep_cell(experiment, runs[results[0].cell], results)
            for sweep in SweepFolder.all(self._results):
                _keep_sweep(sweep, experiment)
            return experiment.id

        return self._use(add_all)

    def _use(self, action: Callable[[Experiment], T]) -> T:
        with self._lock:
            if self._server:
                try:
                    with impatient():
                        if not self._experiment:
                            self._experiment = server_experiment(self._server, self._results)
                        return action(self._experiment)
                except Exception as error:  # each kind of store has errors of its own
                    logging.getLogger(__name__).warning(
                        "MLFLOW_TRACKING_URI: %s. Nothing is lost: carrying on with %s. "
                        "Repeat the command when the server is back, and it will catch up.",
                        trouble(self._server, error),
                        self._results / "mlflow.db",
                    )
                    self._server = self._experiment = None
            self._experiment = self._experiment or local_experiment(self._results)
            return action(self._experiment)


def _keep_cell(experiment: Experiment, runs: "list[Run]", results: list[Result]) -> str:
    """A run of any of the cell's `results` will do; a new one shows the first."""
    stamps, first = [stamp(result) for result in results], results[0]
    return experiment.keep_one(runs, stamps, {"cell": first.cell}, partial(cell_run, first))


def _metrics(results: list[Result], experiment: Experiment) -> Metrics:
    runs = experiment.runs("cell")
    kept = {each.cell: _keep_cell(experiment, runs[each.cell], [each]) for each in results}
    if not set(kept.values()) <= {run.info.run_id for each in runs.values() for run in each}:
        runs = experiment.runs("cell")
    return {
        cell: run.data.metrics
        for cell, run_id in kept.items()
        for run in runs[cell]
        if run.info.run_id == run_id
    }


def _keep_sweep(sweep: SweepFolder, experiment: Experiment) -> None:
    """A run for the sweep, and under it one for each trial that has ended with results."""
    ledger, key = sweep.read(), digest(sweep.name)  # a name may not be safe in a condition
    tags = {"sweep": sweep.name, "sweep_id": key}
    runs = experiment.runs("trial", f"tags.sweep_id = '{key}'")
    contents = partial(sweep_run, sweep.name, ledger)
    parent = experiment.keep_one(runs.pop("", []), [digest(ledger.settings)], tags, contents)
    for trial in ledger.trials:
        if trial.state in ("finished", "stopped"):
            experiment.keep_one(
                runs.pop(str(trial.number), []),
                [digest(parent, trial.model_dump_json())],
                tags | {"trial": str(trial.number)},
                partial(trial_run, sweep, trial, parent),
            )
    experiment.delete([run for dropped in runs.values() for run in dropped])
    experiment.client.set_tag(parent, "winner", str(ledger.winner or "none yet"))
