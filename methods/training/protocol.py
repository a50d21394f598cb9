"""The class-incremental protocol: learn a task, test on every task so far, repeat.

A learner is handed the current task's training images and nothing older, and never a test label.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from methods.backbones.vit import ViT
from methods.backbones.weights import weights_digest
from methods.cell import Cell, Precision
from methods.data.stream import Labelled, Stream
from methods.learner import Context, Learner, Task
from methods.options import Options
from methods.progress import Progress
from methods.registry import learner_class
from methods.training import checkpoint
from methods.training.frozen import SharedFrozen
from methods.training.randomness import Randomness
from methods.training.record import TRAINING_VERSION, Entry, Record, environment, fingerprint

CHECKPOINT_SECONDS = 30  # tasks quicker than this are not each worth a checkpoint


def run_cells(
    cells: Sequence[Cell],
    device: torch.device,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    checkpoint_path: Path | None = None,
) -> list[Record]:
    """Train once for cells with the same `training_id`, and return a record for each."""
    stream = Stream(cells[0], device)
    learner = build_learner(cells, stream.task_sizes, device)
    blank = Record(
        dataset=str(stream.dataset),
        class_order=stream.class_order,
        task_sizes=list(stream.task_sizes),
        fingerprint=fingerprint(cells[0], stream.dataset),
        environment=environment(device, learner.context.backbone.dtype),
        threads=torch.get_num_threads(),
    )
    records = {cell.id: blank.model_copy(deep=True) for cell in cells}
    if checkpoint_path:
        records = checkpoint.resume(checkpoint_path, learner, records)
    tasks, saved = len(stream.task_sizes), time.monotonic()
    for index in range(learner.tasks_done, tasks):
        with _timed("learn", records.values(), device):
            _learn(learner, stream.train(index), cells[0].augment, on_progress)
        on_progress(Progress(index + 1, tasks))
        for cell in cells:
            with _timed("score", [records[cell.id]], device):
                _test(learner, cell.options, stream.tests[: index + 1], records[cell.id])
        if checkpoint_path and index + 1 < tasks and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            checkpoint.save(checkpoint_path, learner, records)
            saved = time.monotonic()
    return [records[cell.id] for cell in cells]


def build_learner(
    cells: Sequence[Cell], task_sizes: tuple[int, ...], device: torch.device
) -> Learner[Any]:
    cell = cells[0]
    dtype = resolve_precision(cell.precision, device)
    backbone = ViT(cell.backbone, cell.image_size, dtype).to(device)
    weights = cell.backbone, weights_digest(cell.backbone)
    pretrained = SharedFrozen(backbone, (weights, TRAINING_VERSION, environment(device, dtype)))
    context = Context(backbone, pretrained, task_sizes, Randomness(cell.seed))
    torch.manual_seed(context.random.seed("build"))
    return learner_class(cell.method)([cell.options for cell in cells], context).to(device)


def resolve_precision(precision: Precision, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 on a GPU that has it, and float32 anywhere else."""
    if precision == "auto":
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float32
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _learn(
    learner: Learner[Any], data: Labelled, augment: bool, on_progress: Callable[[Progress], None]
) -> None:
    index, tasks = learner.tasks_done, len(learner.context.task_sizes)

    def on_epoch(epoch: int, epochs: int, loss: float) -> None:
        on_progress(Progress(index + 1, tasks, epoch, epochs, loss))

    random = learner.context.random.within(index)
    learner.train().learn(Task(index, *data, augment, random, on_epoch))
    learner.tasks_done += 1


@torch.no_grad()
def _test(learner: Learner[Any], options: Options, tests: list[Labelled], record: Record) -> None:
    learner.eval()
    measures = defaultdict(list)
    for on_task, (classes, images, labels) in enumerate(tests, start=1):
        scores = learner.score(images, options)
        for readout in learner.readouts:
            agnostic = scores.readouts[readout]
            if agnostic.isnan().any():
                raise FloatingPointError(f"{readout} scores are nan after task {len(tests)}")
            aware = scores.task_aware.get(readout, agnostic)[:, classes.start : classes.stop]
            correct = int((agnostic.argmax(dim=1) == labels).sum())
            correct_aware = int((aware.argmax(dim=1) + classes.start == labels).sum())
            entry = Entry(readout, len(tests), on_task, correct, correct_aware, len(labels))
            record.matrix.append(entry)
        for name, values in scores.measures.items():
            measures[name].append(values)
    for name, parts in measures.items():
        record.measures.setdefault(name, []).append(torch.cat(parts).double().mean().item())


@contextmanager
def _timed(stage: str, records: Iterable[Record], device: torch.device) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    for record in records:
        record.seconds[stage] = record.seconds.get(stage, 0) + time.perf_counter() - start
