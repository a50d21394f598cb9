"""What a run takes: time, memory and parameters."""

import resource
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from orch_methods.training.learner import Learner
from orch_methods.training.record import Record
from orch_methods.training.task import Stages


@contextmanager
def timed(stage: str, records: Iterable[Record], device: torch.device) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    for record in records:
        record.seconds[stage] = record.seconds.get(stage, 0) + time.perf_counter() - start


def reset_peak_memory(device: torch.device) -> None:
    """A worker runs one cell after another."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    else:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")


def note(record: Record, learner: Learner[Any], stages: Stages, device: torch.device) -> None:
    """Bring a record's costs up to date after a task."""
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device)
    else:
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    highs = {"peak_memory_mb": peak / 1e6, "trainable_parameters": stages.most_parameters}
    record.costs |= {name: max(high, record.costs.get(name, 0)) for name, high in highs.items()}
    record.costs["stored_parameters"] = learner.stored_parameters()
    record.costs["stored_images"] = len(learner.memory)
