"""What a Ray task does."""

import gc
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from methods.progress import Progress
from methods.training.protocol import run_cells
from methods.training.record import Record
from orchestrator.execution.plan import Training
from orchestrator.execution.slots import Slots
from orchestrator.store.cells import CellFolder


class Failure(NamedTuple):
    reason: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        return cls(reason, "".join(traceback.format_exception(error)))


def work(
    results: Path, slots: Slots, training: Training, tell: Callable[[Progress | None], None]
) -> list[Record] | Failure:
    """Train, telling None at the start and then the progress."""
    tell(None)
    torch.set_num_threads(slots.threads)
    device = torch.device("cuda" if slots.gpus else "cpu")
    checkpoints = CellFolder(results, training.cells[0].id).checkpoints
    try:
        return run_cells(training.cells, device, tell, checkpoints)
    except Exception as error:
        return Failure.of(error)
    finally:
        gc.collect()  # a learner refers to itself, and the next one needs its memory
