"""The readouts of cells that a table or figure draws on, and the axes that tell them apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orch.reporting.quantities import COSTS, THEORIES
from orch.results.results import Results
from orch.spec.grid import SEEDS
from orch.spec.load import Member
from orch_methods.cell import Cell
from orch_methods.registry import spelled

LABELS = ("experiment", "variant")

Key = tuple[Any, ...]


@dataclass(frozen=True)
class Point:
    """One readout of one cell."""

    cell: Cell
    readout: str
    labels: dict[str, Any]

    @cached_property
    def axes(self) -> dict[str, Any]:
        return (
            self.cell.settings | dict(self.cell.options) | {"readout": self.readout} | self.labels
        )

    @property
    def headline(self) -> bool:
        return self.readout == self.cell.learner.readouts[0]

    def key(self, axes: list[str]) -> Key:
        return tuple(self.axes.get(axis) for axis in axes)

    def has(self, axis: str, values: list[Any]) -> bool:
        """YAML has no tuples, and a spec may spell a method as its paper does."""
        if axis == "method":
            values = [*values, *(spelled(str(value)) for value in values)]
        own = self.axes.get(axis)
        return axis in self.axes and (list(own) if isinstance(own, tuple) else own) in values

    def logged_as(self, metric: str) -> str | None:
        """The metric's name in MLflow. The theory is measured on the headline's scores only."""
        if metric in THEORIES:
            return metric if self.headline else None
        return metric if metric in COSTS else f"{self.readout}/{metric}"


def points(
    results: Results, experiments: list[str], readouts: list[str], every: bool
) -> list[Point]:
    """Of the readouts named; else of `every` one; else of each method's headline."""
    members = [each for each in results.spec.members if each.grid.experiment in experiments]
    return [
        Point(member.cell, readout, _labels(member, results))
        for member in members
        for readout in _readouts(member.cell, readouts, every)
    ]


def wrongly_pooled(found: list[Point], axes: list[str]) -> str | None:
    """Something besides the seeds that varies within an entry, if anything does."""
    first: dict[Key, Point] = {}
    for point in found:
        other = first.setdefault(point.key(axes), point)
        for axis, value in point.axes.items():
            if axis not in SEEDS + LABELS and other.axes.get(axis) != value:
                return axis
    return None


def _labels(member: Member, results: Results) -> dict[str, Any]:
    cell, grid = member
    tasks = results.task_count(cell) or str(cell.scenario)
    return {"experiment": grid.experiment, "variant": grid.variant, "tasks": tasks}


def _readouts(cell: Cell, named: list[str], every: bool) -> list[str]:
    own = list(cell.learner.readouts)
    if named:
        return [readout for readout in named if readout in own] or own[:1]
    return own if every else own[:1]
