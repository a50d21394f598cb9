"""Reading a spec under a profile."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from orch.spec.datasets import sources
from orch.spec.document import Document, Location
from orch.spec.grid import Grid, Layer, check_option_names, grids
from orch.spec.models import Experiment, Figure, Profile, SpecFile, Table, validated
from orch.spec.own import add_own_methods
from orch_methods.cell import Cell
from orch_methods.errors import InputError, unknown

MAX_CELLS = 100_000
# What a results folder holds besides the folders of specs.
RESERVED = ("cells", "sweeps", "artifacts", "mlflow.db", "mlflow-experiment.json", "readme.md")

Overlays = dict[Location, Profile]


class Member(NamedTuple):
    """A cell as part of an experiment. One cell can be a member of several."""

    cell: Cell
    grid: Grid


@dataclass(frozen=True)
class Spec:
    document: Document
    name: str
    profile: str | None
    experiments: list[str]
    members: list[Member]
    tables: dict[str, Table]
    """Those that the file declares."""
    dataset_locations: dict[str, Location]
    figures: dict[str, Figure] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def folder_name(self) -> str:
        return f"{self.name}-{self.profile}" if self.profile else self.name

    def cells(self, experiments: Collection[str]) -> list[Cell]:
        members = (each for each in self.members if each.grid.experiment in experiments)
        return list({cell.id: cell for cell, _ in members}.values())

    def select(self, only: list[str]) -> list[str]:
        """The experiments that these experiments, tables or figures need; with no names, all."""
        for name in only:
            if name not in (known := {*self.experiments, *self.tables, *self.figures}):
                raise InputError(f"--only: {unknown('experiment or table', name, known)}")
        exhibits = [*self.tables.items(), *self.figures.items()]
        shown = [each for name, exhibit in exhibits if name in only for each in exhibit.experiment]
        return [name for name in self.experiments if not only or name in (*only, *shown)]


def load_spec(path: Path, profile: str | None = None) -> Spec:
    document = Document(path)
    if not isinstance(document.data, dict):
        raise document.error((), "a spec is keys with values, one of them experiments")
    if "sweep" in document.data:
        raise document.error(("sweep",), "a file with this key is for `orch sweep`")
    add_own_methods(document)
    file = validated(SpecFile, {"name": path.stem} | document.data, document, lambda at: at)
    _check_names(document, file)
    overlays: Overlays = {(): file}
    if profile is not None:
        if profile not in file.profiles:
            raise document.error(("profiles",), unknown("profile", profile, file.profiles))
        overlays["profiles", profile] = file.profiles[profile]

    found = [grid for name in file.experiments for grid in _grids(document, name, overlays)]
    if sum(map(len, found)) > MAX_CELLS:
        message = f"the spec expands to more than {MAX_CELLS:,} cells"
        raise document.error(max(found, key=len).locate(None), message)
    datasets, locations = sources(document, {at: each.datasets for at, each in overlays.items()})
    members = [
        Member(cell, grid)
        for grid in found
        for cell in {cell.id: cell for cell in grid.cells(document, datasets)}.values()
    ]
    return Spec(
        document,
        file.name,
        profile,
        list(file.experiments),
        members,
        file.tables,
        locations,
        file.figures,
        file.labels,
    )


def _check_names(document: Document, file: SpecFile) -> None:
    """In every profile, chosen or not."""
    if not file.experiments:
        raise document.error(("experiments",), "the spec has no experiment")
    if file.name.lower() in RESERVED:
        raise document.error(("name",), f'the results folder needs "{file.name}" for itself')
    overlays: Overlays = {(): file, **{("profiles", k): v for k, v in file.profiles.items()}}
    for at, overlay in overlays.items():
        _check_experiments(document, file, (*at, "experiments"), overlay.experiments)
    for section in ("tables", "figures"):
        for name, exhibit in getattr(file, section).items():
            _check_experiments(document, file, (section, name, "experiment"), exhibit.experiment)
    for name in file.experiments:
        for location, block in _blocks(name, overlays):
            check_option_names(document, Layer(location, block))
            for variant, settings in block.variants.items():
                check_option_names(document, Layer((*location, "variants", variant), settings))


def _check_experiments(
    document: Document, file: SpecFile, location: Location, names: Iterable[str]
) -> None:
    for name in names:
        if name not in file.experiments:
            raise document.error(location, unknown("experiment", name, file.experiments))


def _blocks(experiment: str, overlays: Overlays) -> Iterator[tuple[Location, Experiment]]:
    for location, overlay in overlays.items():
        yield (*location, "defaults"), overlay.defaults
        if experiment in overlay.experiments:
            yield (*location, "experiments", experiment), overlay.experiments[experiment]


def _grids(document: Document, experiment: str, overlays: Overlays) -> Iterator[Grid]:
    """Layers go: defaults, experiment, variant; then the profile's, in the same order."""
    names = {name: None for _, block in _blocks(experiment, overlays) for name in block.variants}
    for variant in names or [None]:
        layers = []
        for at, overlay in overlays.items():
            blocks = list(_blocks(experiment, {at: overlay}))
            layers += [Layer(*block) for block in blocks]
            layers += [
                Layer((*location, "variants", variant), block.variants[variant])
                for location, block in blocks
                if variant in block.variants
            ]
        yield from grids(document, experiment, variant, layers)
