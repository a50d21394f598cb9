"""How fast trainings have run from this machine, and so how long others should take."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from orch_methods.cache import cache_folder
from orch_methods.cell import Cell
from orch_methods.files import write_text
from orch_methods.training.record import Record

# By network, then method: the seconds and the image passes of all its trainings so far.
Totals = dict[str, dict[str, tuple[float, float]]]


class Forecast(NamedTuple):
    seconds: float
    """Of one worker, for the trainings that have a rate."""
    device: str
    unknown: int
    """Trainings whose network has not run yet."""

    def __str__(self) -> str:
        hours = self.seconds / 3600
        time = f"{hours:,.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"
        rest = f", and {self.unknown:,} more whose backbone has not run" if self.unknown else ""
        return f"about {time} of one worker, at the rates measured on {self.device}{rest}"


def note_rate(cell: Cell, work: int, record: Record) -> None:
    """Rates from another kind of device are dropped."""
    device, totals = _load()
    if device != record.environment["device"]:
        device, totals = record.environment["device"], {}
    methods = totals.setdefault(_network(cell), {})
    seconds, passes = methods.get(cell.method, (0, 0))
    methods[cell.method] = seconds + sum(record.seconds.values()), passes + work
    with suppress(OSError):  # not worth a run
        write_text(_path(), json.dumps([device, totals]))


def forecast(trainings: Iterable[tuple[Cell, int]]) -> Forecast | None:
    """A method that has not run gets the median rate of those that have, on the same network."""
    (device, totals), found, unknown = _load(), [], 0
    for cell, work in trainings:
        methods = totals.get(_network(cell), {})
        rates = {method: seconds / passes for method, (seconds, passes) in methods.items()}
        if rates:
            found.append(work * (rates.get(cell.method) or median(rates.values())))
        else:
            unknown += 1
    return Forecast(sum(found), device, unknown) if found else None


def _network(cell: Cell) -> str:
    return f"{cell.backbone.partition('.')[0]} {cell.image_size} {cell.precision}"


def _path() -> Path:
    return cache_folder() / "rates.json"


def _load() -> tuple[str, Totals]:
    try:
        device, totals = json.loads(_path().read_bytes())
    except OSError, ValueError:
        return "", {}
    return device, totals
