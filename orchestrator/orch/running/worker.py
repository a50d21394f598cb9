"""What a Ray task does."""

import gc
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch

from orch.running.ray.requests import Request
from orch_methods.cache import cache_folder
from orch_methods.cell import Cell
from orch_methods.progress import Progress
from orch_methods.training.checkpoint import portable
from orch_methods.training.protocol import build_learner, run_learner
from orch_methods.training.record import Record
from orch_methods.training.stream import Stream

Tell = Callable[[Progress | None], object]
OnTask = Callable[[list[Record]], None]


class Job(NamedTuple):
    cells: tuple[Cell, ...]
    request: Request
    checkpoints: Path
    """In the cell's folder, as the driver sees it."""
    keep_model: bool = False


class Trained(NamedTuple):
    records: list[Record]
    model: bytes | None


class Failure(NamedTuple):
    reason: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        return cls(reason, "".join(traceback.format_exception(error)))


def work(job: Job, tell: Tell, on_task: OnTask = lambda records: None) -> Trained | Failure:
    """Train, telling None at the start and then the progress."""
    tell(None)
    torch.set_num_threads(job.request.cpus)
    try:
        return _train(job, tell, on_task)
    except Exception as error:
        return Failure.of(error)
    finally:
        gc.collect()  # a learner refers to itself, and the next one needs its memory
        torch.cuda.empty_cache()  # as may a cell that shares the GPU


def drop_local_checkpoints(job: Job) -> None:
    shutil.rmtree(_local_checkpoints(job), ignore_errors=True)


def _local_checkpoints(job: Job) -> Path:
    """For a node that does not see the results folder."""
    return cache_folder() / "checkpoints" / job.cells[0].id


def _train(job: Job, tell: Tell, on_task: OnTask) -> Trained:
    device = torch.device("cuda" if job.request.gpus else "cpu")
    checkpoints = job.checkpoints if job.checkpoints.parent.is_dir() else _local_checkpoints(job)
    stream = Stream(job.cells[0], device)
    learner = build_learner(job.cells, stream.task_sizes, device)
    records = run_learner(learner, job.cells, stream, tell, checkpoints, on_task)
    model = safetensors.torch.save(portable(learner.state_dict())) if job.keep_model else None
    drop_local_checkpoints(job)
    return Trained(records, model)
