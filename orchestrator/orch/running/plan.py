"""Where each cell of a spec stands. Making a plan trains nothing and writes no result."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from orch.results.cells import CellFolder, Result
from orch.running.rates import Forecast, forecast
from orch.spec.load import Spec
from orch_methods.cell import Cell
from orch_methods.data.sources.dataset import Dataset, open_dataset
from orch_methods.data.sources.root import MissingData
from orch_methods.data.sources.source import Source
from orch_methods.errors import InputError
from orch_methods.training.record import fingerprint

LISTED = 40  # cells that a printed plan names


class State(NamedTuple):
    result: Result | None
    changed: tuple[str, ...] = ()
    """What is no longer as it was for the result. If anything, the cell is stale."""


class Training(NamedTuple):
    """Cells that differ only in inference-only options. It becomes one Ray task."""

    cells: tuple[Cell, ...]
    work: int
    """Rough cost, in images through the network; a training pass counts as three."""

    def __str__(self) -> str:
        return str(self.cells[0]) + (f" and {len(self.cells) - 1} more" if self.cells[1:] else "")


class Plan:
    """`done`, `stale` and `to_do` divide the cells of the selected experiments."""

    def __init__(
        self, spec: Spec, results: Path, only: list[str], keep_stale: bool = False
    ) -> None:
        self.spec, self.results, self.keep_stale = spec, results, keep_stale
        self.experiments = spec.select(only)
        self.members = [each for each in spec.members if each.grid.experiment in self.experiments]
        self.cells = list({cell.id: cell for cell, _ in self.members}.values())
        self.problems: list[str] = []
        """What stops the plan from running; `preflight` fills it in."""
        self._datasets: dict[Source, Dataset | InputError] = {}
        self._states: dict[str, State] = {}
        self._fingerprints: dict[tuple[str, str, Source], dict[str, str | None]] = {}

    @property
    def done(self) -> list[Cell]:
        return [cell for cell in self.cells if (s := self.state(cell)).result and not s.changed]

    @property
    def stale(self) -> list[Cell]:
        return [cell for cell in self.cells if self.state(cell).changed]

    @property
    def to_do(self) -> list[Cell]:
        return [cell for cell in self.cells if not self.state(cell).result]

    @property
    def pending(self) -> list[Cell]:
        return self.to_do + ([] if self.keep_stale else self.stale)

    @cached_property
    def trainings(self) -> list[Training]:
        """What `run` would train, the longest first."""
        groups: dict[str, list[Cell]] = {}
        for cell in self.pending:
            groups.setdefault(cell.training_id, []).append(cell)
        trainings = [Training(tuple(cells), self._work(cells[0])) for cells in groups.values()]
        return sorted(trainings, key=lambda training: -training.work)

    @property
    def forecast(self) -> Forecast | None:
        """How long `run` would take, if any of its backbones has run from this machine."""
        return forecast((training.cells[0], training.work) for training in self.trainings)

    def dataset(self, source: Source) -> Dataset | InputError:
        if source not in self._datasets:
            try:
                self._datasets[source] = open_dataset(source)
            except InputError as error:
                self._datasets[source] = error
                most = source.expected_classes
                if isinstance(error, MissingData) and most and most < (source.classes or 0):
                    message = f"{error.benchmark.title} has only {most} classes"
                    self._datasets[source] = InputError(message, key="classes")
        return self._datasets[source]

    def readable(self, cell: Cell) -> Dataset | None:
        dataset = self.dataset(cell.dataset)
        return dataset if isinstance(dataset, Dataset) else None

    def class_count(self, source: Source) -> int | None:
        """Of the data at hand; for a benchmark that is not, as published."""
        if isinstance(dataset := self.dataset(source), Dataset):
            return len(dataset.classes)
        return source.expected_classes and (source.classes or source.expected_classes)

    @property
    def downloads(self) -> list[MissingData]:
        """The benchmarks that `run` would download."""
        found = map(self.dataset, dict.fromkeys(cell.dataset for cell in self.pending))
        missing = {each.benchmark.name: each for each in found if isinstance(each, MissingData)}
        return [each for each in missing.values() if each.benchmark.downloads]

    @property
    def warnings(self) -> list[str]:
        found = {cell.dataset.name: self.readable(cell) for cell in self.pending}
        return [
            f"warning: {name}: {text}"
            for name, dataset in found.items()
            if dataset
            for text in dataset.warnings
        ]

    def folder(self, cell: Cell) -> CellFolder:
        return CellFolder(self.results, cell.id)

    def state(self, cell: Cell) -> State:
        if cell.id not in self._states:
            states = (
                State(result, self._changed(cell, result)) for result in self.folder(cell).results()
            )
            # An older result is good again once its data or code is back.
            self._states[cell.id] = min(states, key=lambda s: bool(s.changed), default=State(None))
        return self._states[cell.id]

    def task_count(self, cell: Cell) -> int | None:
        """T, which `increment` leaves to the data."""
        if cell.scenario.tasks:
            return cell.scenario.tasks
        if result := self.state(cell).result:
            return len(result.record.task_sizes)
        if classes := self.class_count(cell.dataset):
            return len(cell.scenario.sizes(classes))
        return None

    def forget_missing_data(self) -> None:
        """Look for it afresh, after a download."""
        found = self._datasets.items()
        self._datasets = {source: each for source, each in found if isinstance(each, Dataset)}
        self._fingerprints.clear()

    def forget_results(self) -> None:
        """Look at the results folder afresh."""
        self._states.clear()
        self._fingerprints.clear()
        self.__dict__.pop("trainings", None)

    def _changed(self, cell: Cell, result: Result) -> tuple[str, ...]:
        key = cell.method, cell.backbone, cell.dataset
        if key not in self._fingerprints:
            self._fingerprints[key] = fingerprint(cell, self.readable(cell))
        now, then = self._fingerprints[key], result.record.fingerprint
        return tuple(part for part in now if now[part] not in (None, then.get(part)))

    def _work(self, cell: Cell) -> int:
        if dataset := self.readable(cell):
            train, test = len(dataset.train.labels), len(dataset.test.labels)
        else:
            train, test = cell.dataset.expected_images
        passes = 3 * getattr(cell.options, "epochs", 0) or 1
        return passes * train + test

    @property
    def summary(self) -> str:
        text = f"{self.spec.folder_name}: {counted(len(self.cells), 'cell')}; "
        text += f"{len(self.done):,} done, {len(self.stale):,} stale, {len(self.to_do):,} to do"
        if self.trainings:
            text += f"; {counted(len(self.trainings), 'training')}"
        if work := sum(training.work for training in self.trainings):
            text += f", about {work:,} image passes"
        return text

    def __str__(self) -> str:
        cells = [(f"stale ({', '.join(self.state(c).changed)} changed)", c) for c in self.stale]
        failures = [(cell, self.folder(cell).failure()) for cell in self.to_do]
        cells += [(f"to do (failed with {reason})", cell) for cell, reason in failures if reason]
        cells += [("to do", cell) for cell, reason in failures if not reason]
        notes = [f"{state}: {cell}" for state, cell in cells[:LISTED]]
        if cells[LISTED:]:
            notes.append(f"and {len(cells) - LISTED:,} more")
        missing = [f"to download: {each}" for each in self.downloads]
        no_rate = "no estimate of the time until a cell with one of these backbones has run"
        time = [str(self.forecast or no_rate)] if self.trainings else []
        return "\n  ".join([self.summary, *time, *missing, *self.warnings, *notes])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
