"""Reading a sweep's file under a profile."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orch.results.sweeps import Point
from orch.running.sweep.models import MAX_TRIALS, Strategy, SweepFile, SweepProfile
from orch.running.sweep.space import Interval, Space
from orch.spec.datasets import sources
from orch.spec.document import Document, Location
from orch.spec.grid import SEEDS, Grid, Layer, Values, check_option_names, grids
from orch.spec.load import Member, Spec
from orch.spec.models import validated
from orch.spec.own import add_own_methods
from orch_methods.cell import Cell
from orch_methods.data.sources.source import Source
from orch_methods.errors import InputError, unknown

HOME = ("sweep",)


@dataclass(frozen=True)
class Sweep:
    spec: Spec
    """Its name, profile and document; it has no cells."""
    grid: Grid
    datasets: dict[str, Source]
    """As they were given, test images and all."""
    space: Space
    strategy: Strategy
    locations: dict[str, Location]
    """Of the keys of the strategy that were given."""

    @property
    def method(self) -> str:
        return str(self.grid.settings["method"].values[0])

    @property
    def readouts(self) -> tuple[str, ...]:
        return self.spec.document.methods.learner(self.method).readouts

    @property
    def readout(self) -> str:
        return self.strategy.readout or self.readouts[0]

    @cached_property
    def _validation(self) -> dict[str, Source]:
        return {
            k: each.model_copy(update={"validation": True}) for k, each in self.datasets.items()
        }

    def options(self, point: Point) -> dict[str, Values]:
        given = self.grid.options
        return given | {name: given[name]._replace(values=[each]) for name, each in point.items()}

    def cells(self, point: Point) -> list[Cell]:
        """A trial's cells, one for each seed. They are tested on validation images."""
        grid = replace(self.grid, options=self.options(point))
        return list({c.id: c for c in grid.cells(self.spec.document, self._validation)}.values())

    def as_spec(self, draws: Iterable[Point]) -> Spec:
        """So that these draws can be checked and prepared for as any spec's cells are."""
        points = (point for draw in draws for point in self.space.cross(draw))
        members = [Member(cell, self.grid) for point in points for cell in self.cells(point)]
        return replace(self.spec, members=members)

    def error(self, key: str, message: str) -> InputError:
        return self.spec.document.error(self.locations.get(key, HOME), message)


def load_sweep(path: Path, profile: str | None = None) -> Sweep:
    document = Document(path)
    file = _read(document)
    overlays: dict[Location, SweepProfile] = {(): file}
    if profile is not None:
        if profile not in file.profiles:
            raise document.error(("profiles",), unknown("profile", profile, file.profiles))
        overlays["profiles", profile] = file.profiles[profile]
    layers = [layer for at, overlay in overlays.items() for layer in _layers(at, overlay)]
    grid, *others = grids(document, "sweep", None, layers, HOME)
    if others:
        raise document.error(grid.locate("method"), "a sweep has one method")
    datasets, places = sources(document, {at: each.datasets for at, each in overlays.items()})
    given = {
        key: (getattr(layer, key), (*at, key))
        for at, layer in layers
        for key in layer.model_fields_set & Strategy.model_fields.keys()
    }
    model = document.methods.learner(grid.settings["method"].values[0]).Options
    sweep = Sweep(
        Spec(document, file.name, profile, [grid.experiment], [], {}, places),
        grid,
        datasets,
        Space.of(grid.options, model, document),
        Strategy(**{key: value for key, (value, _) in given.items()}),
        {key: location for key, (_, location) in given.items()},
    )
    _check_space(sweep)
    _check_strategy(sweep)
    return sweep


def _read(document: Document) -> SweepFile:
    if not isinstance(document.data, dict):
        raise document.error((), "a sweep's file is keys with values, one of them sweep")
    if "experiments" in document.data:
        message = "these are for `orch run`; `orch sweep` needs a file with `sweep:` in their place"
        raise document.error(("experiments",), message)
    add_own_methods(document)
    data = {key: value for key, value in document.data.items() if not str(key).startswith("x-")}
    file = validated(SweepFile, {"name": document.path.stem} | data, document, lambda at: at)
    profiles = [(("profiles", name), each) for name, each in file.profiles.items()]
    for at, overlay in [((), file), *profiles]:
        for layer in _layers(at, overlay):
            check_option_names(document, layer)
    return file


def _layers(at: Location, overlay: SweepProfile) -> list[Layer]:
    return [Layer((*at, "defaults"), overlay.defaults), Layer((*at, *HOME), overlay.sweep)]


def _check_space(sweep: Sweep) -> None:
    document, grid, space = sweep.spec.document, sweep.grid, sweep.space
    for key, axis in grid.settings.items():
        if len(axis.values) > 1 and key not in SEEDS:
            raise document.error(axis.location, "give one value; a sweep searches only params")
    if not space.axes:
        message = f"nothing to search; give an option of {sweep.method} a list or a range"
        raise document.error((*HOME, "params"), message)
    draws = sweep.strategy.samples or math.prod(len(axis.values) for axis in space.drawn.values())
    trials = draws * math.prod(len(axis.values) for axis in space.crossed.values())
    if trials * math.prod(len(axis.values) for axis in grid.settings.values()) > MAX_TRIALS:
        raise sweep.error("samples", f"its trials, times their seeds, are more than {MAX_TRIALS:,}")


def _check_strategy(sweep: Sweep) -> None:
    strategy, readouts = sweep.strategy, sweep.readouts
    if sweep.readout not in readouts:
        raise sweep.error("readout", unknown("readout", sweep.readout, readouts))
    if strategy.search == "grid":
        for name, axis in sweep.space.drawn.items():
            if isinstance(axis, Interval):
                message = "a grid needs a list; for a range, set search to random or optuna"
                raise sweep.spec.document.error(sweep.grid.locate(name), message)
        if strategy.samples:
            raise sweep.error("samples", "a grid tries everything; set search to random or optuna")
    elif not strategy.samples:
        raise sweep.error("search", "also give samples: how many draws to try")
    for key in ("grace_tasks", "reduction"):
        if key in sweep.locations and "asha" not in sweep.locations:
            raise sweep.error(key, "this needs `asha: true`")
