"""A figure as plain numbers and words. Two equal charts look the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from orch.reporting import notes
from orch.reporting.estimates import Estimate, Metrics, estimate
from orch.reporting.layout import Layout
from orch.reporting.points import Key, Point
from orch.reporting.quantities import THEORIES, quantity
from orch.reporting.spreadsheet import Rows
from orch.reporting.wording import Wording, printable
from orch.results.metrics import by_readout, curves, percentages
from orch.results.results import Results
from orch.spec.models import Figure

MAX_PANELS = 48
X_TITLES = {"curve": "Tasks learned", "matrix": "Tested on task"}


class Sample(NamedTuple):
    """One plotted value. `x` is None for a level line, and (after, on) in a matrix."""

    row: Key
    column: Key
    metric: str
    x: Any
    n: int
    mean: float
    std: float


class Line(NamedTuple):
    label: str
    style: int
    """The same in every panel."""
    x: list[Any]
    mean: list[float]
    std: list[float]


@dataclass(frozen=True)
class Chart:
    kind: str
    x_title: str
    y_title: str
    across: int
    """Panels in a row."""
    panels: list[tuple[str, list[Line]]]
    warning: str
    """What the image itself must say, since it may travel without its notes."""


class Plot:
    def __init__(self, layout: Layout, results: Results, metrics: Metrics) -> None:
        assert isinstance(layout.exhibit, Figure)
        self.layout, self.figure, self.results, self.metrics = (
            layout,
            layout.exhibit,
            results,
            metrics,
        )
        self.samples = [
            Sample(row, column, metric, *value)
            for (row, column), points in layout.entries.items()
            for metric in layout.metrics
            for value in self._values(points, metric)
        ]

    def rows(self) -> Rows:
        matrix = self.figure.kind == "matrix"
        along = ["after_task", "on_task"] if matrix else ["x"]
        yield [*self.layout.axes, "metric", *along, "n", "mean", "std"]
        for row, column, metric, x, *numbers in self.samples:
            yield [*row, *column, metric, *(x if matrix else [x]), *numbers]

    def chart(self, wording: Wording) -> Chart:
        layout, kind, x = self.layout, self.figure.kind, str(self.figure.x)
        axes = layout.rows[:-1] if kind == "sensitivity" else layout.rows
        keys = [(row[: len(axes)], metric) for row in layout.row_keys for metric in layout.metrics]
        styles = {key: style for style, key in enumerate(dict.fromkeys(keys))}
        labels = self._labels(axes, wording)
        panels: dict[Key, dict[int, Line]] = {column: {} for column in layout.column_keys}
        for row, column, metric, at, _, mean, std in self.samples:
            key = row[: len(axes)], metric
            line = panels[column].setdefault(
                styles[key], Line(labels[key], styles[key], [], [], [])
            )
            named = kind == "sensitivity" and at is not None and type(at) not in (int, float)
            line.x.append(printable(replace(wording, typeset=False).value(x, at)) if named else at)
            line.mean.append(mean)
            line.std.append(std)
        titled = [
            (printable(wording.phrase(layout.columns, column)), list(lines.values()))
            for column, lines in panels.items()
        ]
        across = len({column[-1:] for column in panels})
        if kind == "matrix":
            across = max(len(lines) for _, lines in titled)
            maps = [(f"{line.label}\n{title}", [line]) for title, each in titled for line in each]
            titled = maps or titled
        titles = self._titles(wording)
        return Chart(kind, *titles, across, titled[:MAX_PANELS], self._warning(len(titled)))

    def _titles(self, wording: Wording) -> tuple[str, str]:
        kind, x, (metric, *others) = self.figure.kind, str(self.figure.x), self.layout.metrics
        along = X_TITLES.get(kind) or (quantity(x).title if kind == "cost" else wording.axis(x))
        if theory := metric in THEORIES:
            along = "Head of task" if kind == "curve" else along
        up = (
            wording.metric(metric) if theory else wording.labels.get(metric, quantity(metric).title)
        )
        if others:
            up = "Percent" if all("(%)" in quantity(m).title for m in (metric, *others)) else ""
        return printable(along), printable("After task" if kind == "matrix" else up)

    def _labels(self, axes: list[str], wording: Wording) -> dict[tuple[Key, str], str]:
        marks, metrics, found = notes.footnotes(self.layout), self.layout.metrics, {}
        for (row, _), points in self.layout.entries.items():
            key, said = row[: len(axes)], "".join(marks[each] for each in notes.said_of(points))
            for metric in metrics:
                words = wording.phrase(axes, key), wording.metric(metric) if metrics[1:] else ""
                found[key, metric] = printable(f"{', '.join(filter(None, words))} {said}".strip())
        return found

    def _warning(self, panels: int) -> str:
        entries = self.layout.entries.values()
        states = [[self.results.state(point.cell) for point in points] for points in entries]
        absent = sum(not all(state.result for state in each) for each in states)
        stale = sum(any(state.changed for state in each) for each in states)
        warnings = {
            f"Profile {self.results.spec.profile}.": self.results.spec.profile,
            f"{absent} of {len(entries)} entries lack results and are left out.": absent,
            f"{stale} of {len(entries)} entries are stale.": stale,
            f"The first {MAX_PANELS} of {panels} panels.": panels > MAX_PANELS,
        }
        return " ".join(text for text, holds in warnings.items() if holds)

    def _values(self, points: list[Point], metric: str) -> Iterator[tuple[Any, int, float, float]]:
        """(x, n, mean, std). A missing point of a sensitivity curve leaves a gap."""
        if (x := self.figure.x) is None:
            seeds = [self._series(point, metric) for point in points]
            if all(seeds) and all(each.keys() == seeds[0].keys() for each in seeds):
                for at in seeds[0]:
                    found = Estimate({(n,): each[at] for n, each in enumerate(seeds)}, "ok")
                    yield at, len(seeds), found.mean, found.std
            return
        entry = estimate(points, metric, self.results, self.metrics)
        if self.figure.kind == "sensitivity":
            if entry.values or (entry.absent and x in points[0].axes):
                yield points[0].axes.get(x), len(entry.values), entry.mean, entry.std
        elif (cost := estimate(points, x, self.results, self.metrics)).values and entry.values:
            yield cost.mean, len(entry.values), entry.mean, entry.std

    def _series(self, point: Point, metric: str) -> dict[Any, float]:
        if (result := self.results.state(point.cell).result) is None:
            return {}
        if metric in THEORIES:
            values = result.record.theory.get(metric.removeprefix("theory/"), [])
            return dict(enumerate(values, start=1)) if point.headline else {}
        if not (rows := by_readout(result.record.matrix).get(point.readout)):
            return {}
        if self.figure.kind == "curve":
            return dict(enumerate(curves(rows)[metric.removeprefix("accuracy")], start=1))
        numbered = enumerate(percentages(rows), start=1)
        return {(after, on): value for after, row in numbered for on, value in enumerate(row, 1)}
