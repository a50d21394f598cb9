"""Which cells go where in a table. It needs no results, so a bad table is found before training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from methods.cell import Cell
from methods.errors import unknown
from methods.registry import learner_class
from orchestrator.execution.plan import Plan
from orchestrator.spec.load import Member
from orchestrator.spec.models import Table
from orchestrator.store.metrics import METRICS

SEEDS = ("seed", "order_seed")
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

    def key(self, axes: list[str]) -> Key:
        return tuple(self.axes.get(axis) for axis in axes)


@dataclass(frozen=True)
class Layout:
    name: str
    rows: list[str]
    columns: list[str]
    metrics: list[str]
    entries: dict[tuple[Key, Key], list[Point]]
    """By (row, column). The points of an entry differ only in their seeds."""


def layouts(plan: Plan) -> list[Layout]:
    """The tables that the selected experiments can fill. An experiment in none gets its own."""
    spec = plan.spec
    declared = [
        _declared(plan, name, table)
        for name, table in spec.tables.items()
        if set(table.experiment).issubset(plan.experiments)
    ]
    covered = {each for layout in declared for each in spec.tables[layout.name].experiment}
    rest = [name for name in plan.experiments if name not in covered]
    return declared + [_default(plan, name) for name in rest]


def _default(plan: Plan, experiment: str) -> Layout:
    points = _points(plan, Table(experiment=[experiment]))
    rows, columns = ["method"], ["dataset", "tasks"]
    if any(point.axes["variant"] for point in points):
        rows.append("variant")
    while axis := _wrongly_pooled(points, rows + columns):
        rows.append(axis)
    name = experiment
    while name in plan.spec.tables:
        name += "-experiment"
    return _layout(name, rows, columns, ["average", "last"], points)


def _declared(plan: Plan, name: str, table: Table) -> Layout:
    points = _points(plan, table)
    learners = [learner_class(method) for method in {point.cell.method for point in points}]
    measures = {each.partition("/")[2] for learner in learners for each in learner.measures}
    axes = {axis for point in points for axis in point.axes}
    for key, kind, known in (
        ("rows", "axis", axes),
        ("columns", "axis", axes),
        ("metrics", "metric", {*METRICS, *measures}),
        ("readout", "readout", {each for learner in learners for each in learner.readouts}),
    ):
        for position, word in enumerate(getattr(table, key)):
            if word not in known:
                raise plan.spec.document.error(
                    ("tables", name, key, position), unknown(kind, word, known)
                )
    if axis := _wrongly_pooled(points, table.rows + table.columns):
        message = f"an entry would pool cells that differ in {axis}; add it to rows or columns"
        raise plan.spec.document.error(("tables", name), message)
    return _layout(name, table.rows, table.columns, table.metrics, points)


def _points(plan: Plan, table: Table) -> list[Point]:
    return [
        Point(member.cell, readout, _labels(plan, member))
        for member in plan.members
        if member.grid.experiment in table.experiment
        for readout in _readouts(member.cell, table)
    ]


def _labels(plan: Plan, member: Member) -> dict[str, Any]:
    cell, grid = member
    tasks = plan.task_count(cell) or str(cell.scenario)
    return {"experiment": grid.experiment, "variant": grid.variant, "tasks": tasks}


def _readouts(cell: Cell, table: Table) -> list[str]:
    """Those named; else all, if readout is an axis; else the method's headline."""
    own = list(learner_class(cell.method).readouts)
    if table.readout:
        return [readout for readout in table.readout if readout in own] or own[:1]
    return own if "readout" in table.rows + table.columns else own[:1]


def _wrongly_pooled(points: list[Point], axes: list[str]) -> str | None:
    """Something besides the seeds that varies within an entry, if anything does."""
    first: dict[Key, Point] = {}
    for point in points:
        other = first.setdefault(point.key(axes), point)
        for axis, value in point.axes.items():
            if axis not in SEEDS + LABELS and other.axes.get(axis) != value:
                return axis
    return None


def _layout(
    name: str, rows: list[str], columns: list[str], metrics: list[str], points: list[Point]
) -> Layout:
    entries: dict[tuple[Key, Key], dict[str, Point]] = {}
    for point in points:  # a cell that two experiments share counts once
        entries.setdefault((point.key(rows), point.key(columns)), {})[point.cell.id] = point
    return Layout(
        name, rows, columns, metrics, {at: list(each.values()) for at, each in entries.items()}
    )
