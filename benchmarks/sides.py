"""Running the same cells through our trainer and through a plain one."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from multiprocessing import get_context
from multiprocessing.synchronize import Barrier
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.outcome import Outcome
from orch_methods.backbones.weights import family
from orch_methods.cell import Cell
from orch_methods.data.sources.source import Source
from orch_methods.data.tasks import Scenario
from orch_methods.progress import Progress
from orch_methods.registry import learner_class
from orch_methods.training.protocol import run_cells

HEADER = """\
| Work | Plain PyTorch, s | orch, s | Ratio | `average`: plain, orch |
|---|---:|---:|---:|---|"""


def cell(
    method: str,
    data: Source,
    network: tuple[str, int],
    tasks: int,
    seed: int = 1993,
    **options: Any,
) -> Cell:
    model, (backbone, image_size) = learner_class(method).Options, network
    return Cell(
        method=method,
        options=model(**model.recipe(family(backbone), "") | options),
        dataset=data,
        scenario=Scenario(tasks=tasks),
        seed=seed,
        order_seed=seed,
        backbone=backbone,
        image_size=image_size,
    )


def ours(cells: Sequence[Cell], device: torch.device) -> Outcome:
    """From empty caches."""
    outcome, last = Outcome({"score": 0}), 0.0

    def on_progress(progress: Progress) -> None:
        nonlocal last
        if (progress.epoch or 0) > 1:  # the first follows other work
            outcome.epochs.append(time.perf_counter() - last)
        last = time.perf_counter()

    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, ORCH_CACHE=cache),
        outcome.timing("whole"),
    ):
        for _, training in groupby(cells, lambda each: each.training_id):
            for record in run_cells(list(training), device, on_progress):
                outcome.seconds["score"] += record.seconds["score"]
                headline = (e for e in record.matrix if e.readout == record.matrix[0].readout)
                for _, entries in groupby(headline, lambda entry: entry.after_task):
                    correct, total = map(
                        sum, zip(*((e.correct, e.total) for e in entries), strict=True)
                    )
                    outcome.accuracies.append(100 * correct / total)
    return outcome


def side_by_side(one: Cell, device: torch.device, workers: int) -> Outcome:
    """As with `resources: {gpus: 1 / workers}`: each warm process trains the cell once."""
    context, outcome = get_context("spawn"), Outcome()
    ready = context.Barrier(workers + 1)
    with context.Pool(workers, _warm_worker, (one, device, ready)) as pool:
        ready.wait()
        with outcome.timing("whole"):
            found = pool.starmap(ours, [([one], device)] * workers, chunksize=1)
    outcome.accuracies, outcome.epochs = found[0].accuracies, found[0].epochs
    return outcome


def _warm_worker(one: Cell, device: torch.device, ready: Barrier) -> None:
    torch.set_num_threads(1)
    ours([lasting(one, 1)], device)
    ready.wait()


def lasting(one: Cell, epochs: int) -> Cell:
    return replace(one, options=one.options.model_copy(update={"epochs": epochs}))


def plain(
    trainer: Callable[[Cell, torch.device], Outcome], cells: Sequence[Cell], device: torch.device
) -> Outcome:
    outcome = Outcome({"score": 0})
    with outcome.timing("whole"):
        for each in cells:
            one = trainer(each, device)
            outcome.seconds["score"] += one.seconds.get("score", 0)
            outcome.accuracies += one.accuracies
            outcome.epochs += one.epochs
    return outcome


def row(work: str, theirs: Outcome, own: Outcome, part: str = "whole", times: int = 1) -> str:
    """`times` stands for plain runs that would each repeat the measured one's work exactly."""
    slow, quick = theirs.of(part), own.of(part)
    seconds = f"{times} x {slow:.3g}" if times > 1 else f"{slow:.3g}"
    accuracy = f"{theirs.average:.1f}, {own.average:.1f}"
    return f"| {work} | {seconds} | {quick:.3g} | {times * slow / quick:.1f}x | {accuracy} |"


def warm_up(network: tuple[str, int], device: torch.device) -> None:
    """Imports and first calls are paid once for each worker, so neither side is charged."""
    few = Source(name="few", builtin="patterns", classes=2, train_per_class=1, test_per_class=1)
    ours([cell("god", few, network, 1, epochs=1)], device)
