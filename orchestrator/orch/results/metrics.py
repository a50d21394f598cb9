"""Metrics, in percent, from the counts of an accuracy matrix. docs/results.md defines them."""

from collections import defaultdict
from itertools import product
from statistics import fmean

from orch_methods.training.record import Entry

POOLINGS = ("", "_task_mean")
SETTINGS = {"": "correct", "_task_aware": "correct_task_aware"}
FORMS = [pooling + setting for setting, pooling in product(SETTINGS, POOLINGS)]
METRICS = (
    *(summary + form for form in FORMS for summary in ("average", "last")),
    "forgetting",
    "backward_transfer",
)

Rows = list[list[Entry]]  # [after task][on task]


def by_readout(matrix: list[Entry]) -> dict[str, Rows]:
    """In the method's own order, so the headline readout comes first."""
    readouts: dict[str, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in matrix:
        readouts[entry.readout][entry.after_task].append(entry)
    return {readout: list(rows.values()) for readout, rows in readouts.items()}


def headline(matrix: list[Entry]) -> str:
    return "average {average:.2f}, last {last:.2f}".format_map(
        summary(next(iter(by_readout(matrix).values())))
    )


def curves(rows: Rows) -> dict[str, list[float]]:
    """Accuracy after each task, in each of `FORMS`."""
    found = {}
    for setting, count in SETTINGS.items():
        pairs = [[(getattr(entry, count), entry.total) for entry in row] for row in rows]
        found[setting] = [100 * sum(c for c, _ in row) / sum(n for _, n in row) for row in pairs]
        found[f"_task_mean{setting}"] = [fmean(100 * c / n for c, n in row) for row in pairs]
    return found


def percentages(rows: Rows) -> list[list[float]]:
    """R(t, i): the accuracy on task i after task t."""
    return [[100 * entry.correct / entry.total for entry in row] for row in rows]


def summary(rows: Rows) -> dict[str, float]:
    """`METRICS`. A single task has no forgetting or backward transfer."""
    metrics: dict[str, float] = {}
    for form, curve in curves(rows).items():
        metrics |= {f"average{form}": fmean(curve), f"last{form}": curve[-1]}
    *earlier, last = percentages(rows)
    if tasks := range(len(earlier)):
        metrics["forgetting"] = fmean(max(row[i] for row in earlier[i:]) - last[i] for i in tasks)
        metrics["backward_transfer"] = fmean(last[i] - earlier[i][i] for i in tasks)
    return metrics
