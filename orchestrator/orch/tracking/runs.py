"""What MLflow is told of a cell, a sweep and a trial. docs/mlflow.md lists the names."""

import re
from collections import defaultdict
from datetime import datetime
from functools import cache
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

    @property
    def latest(self) -> dict[str, float]:
        """Each metric's value at its last step, which is what MLflow gives for a run."""
        return {name: value for (name, _), value in sorted(self.points.items())}


@cache
def metric_key(name: str) -> str:
    """MLflow refuses most punctuation, as in the readout `knn(k=5)`."""
    return "/".join(
        part
        if re.fullmatch(r"\w[\w .:-]{0,99}", part)
        else re.sub(r"\W+", "_", part)[:90] + f"_{digest(part)[:4]}"
        for part in name.split("/")
    )


def cell_run(result: Result) -> Contents:
    record = result.record
    params = result.settings | {"tasks": len(record.task_sizes)} | result.options
    params |= {f"dataset.{key}": value for key, value in result.selection.items()}
    seconds, tags = sum(record.seconds.values()), dict(record.environment)
    if result.accepted:
        tags["accepted"] = ", ".join(f"{each.when:%Y-%m-%d}" for each in result.accepted)
    return Contents(result.name, result.finished, seconds, tags, params, _points(result))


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
    series: dict[str, list[float]] = {}
    totals = {f"seconds/{stage}": value for stage, value in record.seconds.items()} | record.costs
    totals |= {f"theory/{name}": fmean(each) for name, each in record.theory.items() if each}
    for position, (readout, rows) in enumerate(by_readout(record.matrix).items()):
        accuracy, metrics = curves(rows)[""], summary(rows)
        series[f"{readout}/accuracy"] = accuracy
        totals |= {f"{readout}/{name}": value for name, value in metrics.items()}
        if position == 0:
            series["accuracy"] = accuracy
            totals = metrics | totals  # the compare view opens on the first
    for name, values in record.measures.items():  # none may pass for a metric of ours
        series[f"measures/{name}" if name in totals or name in series else name] = values
    points = {(key, 0): value for key, value in totals.items()}
    for key, values in series.items():
        points |= {(key, task): value for task, value in enumerate(values, start=1)}
    return points
