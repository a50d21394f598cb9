"""What a Ray task does."""

import gc
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch

from methods.cache import cache_folder
from methods.cell import Cell
from methods.data.stream import Stream
from methods.progress import Progress
from methods.training.checkpoint import portable
from methods.training.protocol import build_learner, run_learner
from methods.training.record import Record
from orchestrator.execution.requests import Request

Tell = Callable[[Progress | None], object]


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


def work(job: Job, tell: Tell) -> Trained | Failure:
    """Train, telling None at the start and then the progress."""
    tell(None)
    torch.set_num_threads(job.request.cpus)
    try:
        return _train(job, tell)
    except Exception as error:
        return Failure.of(error)
    finally:
        gc.collect()  # a learner refers to itself, and the next one needs its memory
        torch.cuda.empty_cache()  # as may a cell that shares the GPU


def _train(job: Job, tell: Tell) -> Trained:
    device = torch.device("cuda" if job.request.gpus else "cpu")
    on_this_node = cache_folder() / "checkpoints" / job.cells[0].id
    checkpoints = job.checkpoints if job.checkpoints.parent.is_dir() else on_this_node
    stream = Stream(job.cells[0], device)
    learner = build_learner(job.cells, stream.task_sizes, device)
    records = run_learner(learner, job.cells, stream, tell, checkpoints)
    model = safetensors.torch.save(portable(learner.state_dict())) if job.keep_model else None
    shutil.rmtree(on_this_node, ignore_errors=True)
    return Trained(records, model)
