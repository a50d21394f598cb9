"""Everything that can be found wrong before training starts."""

from collections.abc import Callable
from functools import cache

from methods.backbones import weights
from methods.backbones.backbone import Shape
from methods.backbones.resnet import resnet_shape
from methods.backbones.vit import vit_shape
from methods.data.dataset import Dataset
from methods.data.pixels import Pixels
from methods.data.source import Source
from methods.errors import InputError
from methods.registry import learner_class
from orchestrator.execution.plan import Plan
from orchestrator.spec.document import Location


def find_problems(plan: Plan) -> list[str]:
    """Each names file, line and key. The backbone is looked at only for cells that would train."""
    pending = {cell.id for cell in plan.pending}
    shape = cache(_shape_or_error)
    problems = []
    for cell, grid in plan.members:
        dataset = plan.dataset(cell.dataset)
        try:
            backbone = shape(cell.backbone, cell.image_size) if cell.id in pending else None
            if isinstance(backbone, InputError):
                raise backbone
            if isinstance(dataset, Dataset):
                sizes = cell.scenario.sizes(len(dataset.classes))
                if backbone:
                    learner_class(cell.method).check(cell.options, backbone, sizes)
        except InputError as error:
            problems.append((grid.locate(error.key), str(error)))
        if isinstance(dataset, InputError):
            problems.append((_dataset_location(plan, cell.dataset, dataset.key), str(dataset)))
    return [plan.spec.document.message(*problem) for problem in dict.fromkeys(problems)]


def prepare(plan: Plan, say: Callable[[str], None]) -> None:
    """Download weights and decode images, once, so that a bad file stops the run here."""
    pending = {cell.id for cell in plan.pending}
    members = [member for member in plan.members if member.cell.id in pending]
    document = plan.spec.document
    for backbone, grid in {cell.backbone: grid for cell, grid in members}.items():
        if weights.weights_digest(backbone) is None:
            say(f"downloading {backbone}")
            try:
                weights.fetch(backbone)
            except InputError as error:
                raise document.error(grid.locate("backbone"), str(error)) from None
    for source in dict.fromkeys(cell.dataset for cell, _ in members):
        dataset = plan.dataset(source)
        assert isinstance(dataset, Dataset)
        say(f"reading {source.name}: {dataset}")
        try:
            Pixels(dataset.train), Pixels(dataset.test)
        except InputError as error:
            raise document.error(_dataset_location(plan, source, None), str(error)) from None
    try:
        (plan.results / "cells").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot keep results in {plan.results}: {error.strerror}") from None


def _shape_or_error(backbone: str, image_size: int) -> Shape | InputError:
    try:
        shape = resnet_shape if weights.family(backbone) == "resnet" else vit_shape
        return shape(backbone, image_size)
    except InputError as error:
        return error


def _dataset_location(plan: Plan, source: Source, key: str | None) -> Location:
    return (*plan.spec.dataset_locations.get(source.name, ("datasets", source.name)), key or "path")
