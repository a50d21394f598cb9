"""Unrounded numbers as CSV, for programs and spreadsheets."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from orch.reporting.estimates import Estimates
from orch.reporting.frames import finished
from orch.reporting.layout import Layout
from orch.reporting.notes import said_of
from orch.reporting.quantities import COSTS
from orch.results.results import Results
from orch_methods.training.theory import THEORY

STATISTICS = ("mean", "std", "place", "gain", "p", "p_holm")
IDENTITY = ("cell", "experiment", "variant", "method", "dataset", "tasks", "seed")

Rows = Iterator[Sequence[Any]]


def spreadsheet(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def table_rows(layout: Layout, found: Estimates) -> Rows:
    yield [*layout.axes, "metric", "status", "n", *STATISTICS, "footnotes"]
    for (row, column, metric), entry in found.items():
        if points := layout.entries.get((row, column)):
            numbers = [len(entry.values), *(getattr(entry, name) for name in STATISTICS)]
            yield [*row, *column, metric, entry.status, *numbers, " ".join(said_of(points))]


def cost_rows(results: Results) -> Rows:
    names = [*IDENTITY, "params", "device", *COSTS]
    yield names
    for about, result in finished(results):
        seconds = {f"seconds/{stage}": value for stage, value in result.record.seconds.items()}
        known = result.record.environment | about | seconds | result.record.costs
        yield [known.get(name) for name in names]


def theory_rows(results: Results) -> Rows:
    yield [*IDENTITY, "task", *THEORY]
    for about, result in finished(results):
        if theory := result.record.theory:
            for task in range(about["tasks"]):
                values = [theory[name][task] if name in theory else None for name in THEORY]
                yield [*(about[name] for name in IDENTITY), task + 1, *values]


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, even in quotes."""
    if isinstance(value, str):
        text = value.replace("\r", " ")
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return None if isinstance(value, float) and math.isnan(value) else value
