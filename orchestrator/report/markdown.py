"""A table as Markdown that also reads well as plain text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Any

from rich.cells import cell_len

from methods.registry import learner_class
from orchestrator.execution.plan import Plan
from orchestrator.report.layout import SEEDS, Key, Layout, Point

NOT_APPLICABLE = "-"
STALE = "†"

Metrics = dict[str, dict[str, float]]  # by cell id, then MLflow's metric name


def markdown(layout: Layout, plan: Plan, metrics: Metrics) -> str:
    rows = list(dict.fromkeys(row for row, _ in layout.entries))
    columns = list(dict.fromkeys(column for _, column in layout.entries))
    header = layout.rows + [
        " ".join([*_column_words(layout.columns, column), metric])
        for column in columns
        for metric in layout.metrics
    ]
    body = [
        [_word(value) for value in row]
        + [
            _entry(layout.entries.get((row, column), []), metric, plan, metrics)
            for column in columns
            for metric in layout.metrics
        ]
        for row in rows
    ]
    title = layout.name + (f" (profile {plan.spec.profile})" if plan.spec.profile else "")
    notes = "\n".join(_escape(note) for note in _notes(layout, plan))
    return f"## {_escape(title)}\n\n{_grid([header, *body], len(layout.rows))}\n\n{notes}\n"


def _entry(points: list[Point], metric: str, plan: Plan, metrics: Metrics) -> str:
    if absent := [point.cell for point in points if point.cell.id not in metrics]:
        word = "failed" if any(plan.folder(cell).failure() for cell in absent) else "missing"
        return f"{word} ({len(absent)} of {len(points)})"
    found = [(metrics[point.cell.id], f"{point.readout}/{metric}") for point in points]
    values = [run[key] for run, key in found if key in run]
    if not values:
        return NOT_APPLICABLE
    text = f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if values[1:] else "")
    return text + (STALE if any(plan.state(point.cell).changed for point in points) else "")


def _notes(layout: Layout, plan: Plan) -> list[str]:
    points = [point for entry in layout.entries.values() for point in entry]
    fewest, most = (pick(map(len, layout.entries.values())) for pick in (min, max))
    seeds = str(most) if fewest == most else f"{fewest} to {most}"
    notes = [f"Mean ± sample std over {seeds} seeds." if most > 1 else "One seed."]
    if "readout" not in layout.rows + layout.columns:
        notes += dict.fromkeys(
            f"{point.cell.method}: {point.readout} readout."
            for point in points
            if learner_class(point.cell.method).readouts[1:]
        )
    states = [plan.state(point.cell) for point in points]
    if changed := sorted({part for state in states for part in state.changed}):
        notes.append(f"{STALE} Stale: {', '.join(changed)} changed since this was measured.")
    notes += dict.fromkeys(
        f"{point.cell.dataset.name} cannot be read here, so it was not checked for changes."
        for point in points
        if not plan.readable(point.cell)
    )
    return notes + list(_mixtures(layout, plan))


def _mixtures(layout: Layout, plan: Plan) -> Iterator[str]:
    """What makes entries less comparable than the table's labels let on."""
    axes = layout.rows + layout.columns
    used: dict[str, set[str]] = defaultdict(set)
    orders: dict[Key, set[frozenset[int]]] = defaultdict(set)
    for (_, column), points in layout.entries.items():
        orders[column].add(frozenset(point.cell.order_seed for point in points))
        for point in points:
            if result := plan.state(point.cell).result:
                settings = {key: str(point.axes[key]) for key in ("backbone", "image_size")}
                for name, value in (settings | result.record.environment).items():
                    used[name].add(value)
    for name, values in used.items():
        if len(values) > 1 and name not in axes:
            yield f"Cells differ in {name}: {', '.join(sorted(values))}."
    if any(len(each) > 1 for each in orders.values()) and set(axes).isdisjoint(SEEDS):
        yield "Entries in one column differ in their class orders."


def _column_words(axes: list[str], key: Key) -> list[str]:
    """Names speak for themselves; a number or a switch needs its axis."""
    return [
        value if isinstance(value, str) else f"{'T' if axis == 'tasks' else axis}={_word(value)}"
        for axis, value in zip(axes, key, strict=True)
        if value is not None
    ]


def _word(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return NOT_APPLICABLE if value is None else str(value)


def _grid(rows: list[list[str]], labels: int) -> str:
    """The first `labels` columns are set left, the others right."""
    rows = [[_escape(text) for text in row] for row in rows]
    widths = [max(3, *map(cell_len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * w if i < labels else "-" * (w - 1) + ":" for i, w in enumerate(widths)]
    lines = []
    for row in (rows[0], rule, *rows[1:]):
        pads = (" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        pairs = enumerate(zip(row, pads, strict=True))
        lines.append(
            " | ".join(text + pad if i < labels else pad + text for i, (text, pad) in pairs)
        )
    return "\n".join(f"| {line} |" for line in lines)


def _escape(text: str) -> str:
    """An underscore within a word means nothing to Markdown, and stays bare."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable)
