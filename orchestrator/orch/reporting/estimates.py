"""A table's numbers: each entry over its seeds, its place, and its gain over the best baseline."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from orch.reporting.layout import Layout
from orch.reporting.points import Key, Point
from orch.reporting.quantities import quantity
from orch.results.results import Results
from orch.spec.grid import SEEDS
from orch.spec.models import Table

Metrics = dict[str, dict[str, float]]  # by cell id, then MLflow's metric name
Role = Literal["baseline", "ours", "unranked"]


@dataclass
class Estimate:
    """One metric of one entry."""

    values: dict[Key, float]
    """By seeds. Empty unless every seed has a value."""
    status: Literal["ok", "stale", "missing", "failed", "not applicable"]
    absent: int = 0
    expected: int = 0
    place: int | None = None
    gain: float | None = None
    p: float | None = None
    p_holm: float | None = None

    @cached_property
    def mean(self) -> float:
        return math.fsum(self.values.values()) / len(self.values) if self.values else math.nan

    @cached_property
    def std(self) -> float:
        squares = [(value - self.mean) ** 2 for value in self.values.values()]
        return math.sqrt(math.fsum(squares) / (len(squares) - 1)) if squares[1:] else math.nan


Estimates = dict[tuple[Key, Key, str], Estimate]  # by row, column and metric


def estimate(points: list[Point], metric: str, results: Results, metrics: Metrics) -> Estimate:
    if unfinished := [point.cell for point in points if point.cell.id not in metrics]:
        failed = any(results.state(cell).failure for cell in unfinished)
        return Estimate({}, "failed" if failed else "missing", len(unfinished), len(points))
    values = {
        point.key(list(SEEDS)): metrics[point.cell.id][name]
        for point in points
        if (name := point.logged_as(metric)) and name in metrics[point.cell.id]
    }
    if not values:
        return Estimate({}, "not applicable")
    if len(values) < len(points):
        return Estimate({}, "missing", len(points) - len(values), len(points))
    stale = any(results.state(point.cell).changed for point in points)
    return Estimate(values, "stale" if stale else "ok", 0, len(points))


def estimates(layout: Layout, results: Results, metrics: Metrics) -> Estimates:
    """For every row, column and metric. Only a `Table` is ranked and tested."""
    found = {
        (row, column, metric): estimate(
            layout.entries.get((row, column), []), metric, results, metrics
        )
        for row in layout.row_keys
        for column in layout.column_keys
        for metric in layout.metrics
    }
    if isinstance(layout.exhibit, Table):
        role, ours = roles(layout), compared(layout)
        for column in layout.column_keys:
            for metric in (each for each in layout.metrics if quantity(each).better):
                each = {row: found[row, column, metric] for row in layout.row_keys}
                _rank([each[row] for row in each if role[row] != "unranked"], metric)
                baselines = [each[row] for row in each if role[row] == "baseline"]
                _compare([each[row] for row in ours], baselines, metric)
        tested = [(each, each.p) for each in found.values() if each.p is not None]
        for (one, _), corrected in zip(tested, holm([p for _, p in tested]), strict=True):
            one.p_holm = corrected
    return found


def roles(layout: Layout) -> dict[Key, Role]:
    found: dict[Key, Role] = dict.fromkeys(layout.row_keys, "baseline")
    if isinstance(table := layout.exhibit, Table):
        for (row, _), (point, *_) in layout.entries.items():
            if table.ours and all(point.has(*each) for each in table.ours.items()):
                found[row] = "ours"
            if table.unranked and all(point.has(*each) for each in table.unranked.items()):
                found[row] = "unranked"
    return found


def compared(layout: Layout) -> list[Key]:
    """The rows of `ours`; of a method's readouts, the headline if it is there."""
    ours = [row for row, role in roles(layout).items() if role == "ours"]
    headlines = {row for (row, _), (point, *_) in layout.entries.items() if point.headline}
    return [row for row in ours if row in headlines] or ours


def paired_p(differences: Sequence[float]) -> float | None:
    """The two-sided t-test. It says nothing of differences that do not vary."""
    from scipy.special import stdtr

    count = len(differences)
    if count < 2 or np.ptp(differences) < 1e-9:
        return None
    t = np.mean(differences) / (np.std(differences, ddof=1) / math.sqrt(count))
    return float(2 * stdtr(count - 1, -abs(t)))


def crossed_p(differences: dict[Key, float]) -> float | None:
    """By (seed, class order). Runs that share either are not independent, so each seed counts once
    in one test and each order in another, and the gain must pass both."""
    found = []
    for axis in range(len(SEEDS)):
        groups = defaultdict(list)
        for at, difference in differences.items():
            groups[at[axis]].append(difference)
        found.append(paired_p([*map(fmean, groups.values())]))
    return max((p for p in found if p is not None), default=None)


def holm(p_values: Sequence[float]) -> list[float]:
    corrected, floor = [0.0] * len(p_values), 0.0
    for smaller, index in enumerate(np.argsort(p_values, kind="stable").tolist()):
        corrected[index] = floor = max(floor, min(1.0, (len(p_values) - smaller) * p_values[index]))
    return corrected


def _rank(column: Iterable[Estimate], metric: str) -> None:
    """By the figures as they are printed, so that equals share a place."""
    better, style = quantity(metric).better, quantity(metric).style.lstrip(",")
    scores = [(each, better * float(format(each.mean, style))) for each in column if each.values]
    order = sorted({score for _, score in scores}, reverse=True)
    for each, score in scores if scores[1:] else []:
        each.place = order.index(score) + 1


def _compare(ours: list[Estimate], baselines: list[Estimate], metric: str) -> None:
    measured = [each for each in baselines if each.values]
    if not measured or any(each.absent for each in baselines):  # the absent one may be the best
        return
    best = max(measured, key=lambda each: quantity(metric).better * each.mean)
    for each in (each for each in ours if each.values):
        each.gain = each.mean - best.mean
        if each.values.keys() == best.values.keys():
            each.p = crossed_p({at: value - best.values[at] for at, value in each.values.items()})
