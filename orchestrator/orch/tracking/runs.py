"""What MLflow is told of a cell, a sweep and a trial. docs/mlflow.md lists the names."""

from collections import defaultdict
from datetime import datetime
from statistics import fmean
from typing import Any, NamedTuple

from orch.results.cells import Result
from orch.results.metrics import by_readout, curves, summary
from orch.results.sweeps import Ledger, SweepFolder, Trial
from orch_methods.hashing import digest

Points = dict[tuple[str, int], float]  # by metric and step; a curve's steps are tasks, from 1


class Contents(NamedTuple):
    name: str
    end: datetime
    seconds: float
    tags: dict[str, str]
    params: dict[str, Any]
    points: Points


def stamp(result: Result) -> str:
    """Tells one result of a cell from another."""
    return digest(result.finished.isoformat(), result.record.matrix)


def cell_run(result: Result) -> Contents:
    record = result.record
    params = result.settings | {"tasks": len(record.task_sizes)} | result.options
    params |= {f"dataset.{key}": value for key, value in result.selection.items()}
    seconds = sum(record.seconds.values())
    return Contents(
        result.name, result.finished, seconds, record.environment, params, _points(result)
    )


def sweep_run(name: str, ledger: Ledger) -> Contents:
    return Contents(f"sweep {name}", ledger.started, 0, {}, ledger.settings, {})


def trial_run(sweep: SweepFolder, trial: Trial, parent: str) -> Contents:
    """Means over the seeds, under names that no result on test images has."""
    seeds = [cell_run(result) for result in sweep.results(trial)]
    tags = {"state": trial.state, "mlflow.parentRunId": parent}
    values = defaultdict(list)
    for seed in seeds:
        for (key, step), value in seed.points.items():
            # An average over the first few tasks would flatter a stopped trial.
            if step or trial.state == "finished":
                values[f"validation/{key}", step].append(value)
    if not seeds:  # its files were deleted; the sweep's next run trains it again
        return Contents(str(trial), max(trial.results.values()), 0, tags, trial.options, {})
    params = {
        key: ", ".join(dict.fromkeys(str(seed.params.get(key)) for seed in seeds))
        for key, value in seeds[0].params.items()
        if value is not None
    }
    return Contents(
        str(trial),
        max(seed.end for seed in seeds),
        sum(seed.seconds for seed in seeds),
        seeds[0].tags | tags,
        params,
        {key: fmean(each) for key, each in values.items()} | {("tasks_done", 0): trial.tasks_done},
    )


def _points(result: Result) -> Points:
    """The headline readout is also given with no prefix."""
    record = result.record
    series = dict(record.measures)
    totals = {f"seconds/{stage}": value for stage, value in record.seconds.items()} | record.costs
    totals |= {f"theory/{name}": fmean(each) for name, each in record.theory.items() if each}
    for position, (readout, rows) in enumerate(by_readout(record.matrix).items()):
        accuracy, metrics = curves(rows)[""], summary(rows)
        series[f"{readout}/accuracy"] = accuracy
        totals |= {f"{readout}/{name}": value for name, value in metrics.items()}
        if position == 0:
            series["accuracy"] = accuracy
            totals = metrics | totals  # the compare view opens on the first
    points = {(key, 0): value for key, value in totals.items()}
    for key, values in series.items():
        points |= {(key, task): value for task, value in enumerate(values, start=1)}
    return points
