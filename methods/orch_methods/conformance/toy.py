"""Tiny data and networks, and one method's runs on them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from orch_methods.cell import Cell, Precision
from orch_methods.conformance.settings import toy_options
from orch_methods.data.sources.patterns import pattern
from orch_methods.data.sources.source import Source
from orch_methods.data.tasks import Scenario
from orch_methods.options import Family
from orch_methods.progress import Progress
from orch_methods.registry import Methods
from orch_methods.training.learner import Learner
from orch_methods.training.protocol import build_learner, run_learner
from orch_methods.training.record import Record
from orch_methods.training.stream import Stream

CPU = torch.device("cpu")
BACKBONES = {"vit": ("test_vit.untrained", 32), "resnet": ("resnet32", 16)}  # and image sizes


class Run(NamedTuple):
    record: Record
    learner: Learner[Any]
    stream: Stream

    @torch.no_grad()
    def scores(self) -> dict[str, Tensor]:
        """Each readout's, for all test images after the last task."""
        learner = self.learner.eval()
        parts = [learner.score(test.images, learner.options) for test in self.stream.tests]
        return {name: torch.cat([p.readouts[name] for p in parts]) for name in learner.readouts}


class Toy:
    """A method on one family of backbones. `data` holds what `write_patterns` writes."""

    def __init__(
        self,
        method: str,
        family: Family,
        data: Path,
        device: torch.device = CPU,
        precision: Precision = "auto",
    ) -> None:
        methods, self.device, self.precision = Methods(), device, precision
        self.method, self.family, self.data = methods.add(method), family, data
        self.own, self.Options = methods.own(self.method), methods.learner(self.method).Options

    def cell(self, tasks: int = 3, options: dict[str, Any] | None = None, **settings: Any) -> Cell:
        backbone, image_size = BACKBONES[self.family]
        cell = Cell(
            method=self.method,
            options=toy_options(self.Options, self.family, options or {}),
            own=self.own,
            dataset=Source(name="toy", path=self.data),
            scenario=Scenario(tasks=tasks),
            seed=1993,
            order_seed=1993,
            backbone=backbone,
            image_size=image_size,
            precision=self.precision,
        )
        return replace(cell, **settings)

    @cached_property
    def usual(self) -> Run:
        """Three tasks, of 3, 3 and 2 classes."""
        return self.run()

    def run(self, **settings: Any) -> Run:
        return run(self.cell(**settings), device=self.device)


def run(
    cell: Cell,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    checkpoints: Path | None = None,
    device: torch.device = CPU,
) -> Run:
    stream = Stream(cell, device)
    learner = build_learner([cell], stream.task_sizes, device)
    (record,) = run_learner(learner, [cell], stream, on_progress, checkpoints)
    return Run(record, learner, stream)


def write_patterns(
    root: Path, classes: int = 8, train: int = 8, test: int = 6, noise: float = 60
) -> Path:
    for split, numbers in (("train", range(train)), ("test", range(train, train + test))):
        for label in range(classes):
            folder = root / split / f"class{label:02}"
            folder.mkdir(parents=True, exist_ok=True)
            for number in numbers:
                pattern(label, number, noise).save(folder / f"{number:03}.png")
    return root
