"""What one side of a comparison did."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean

import torch


@dataclass
class Outcome:
    seconds: dict[str, float] = field(default_factory=dict)
    """For the `whole` work, and for the part of it that is `score`."""
    accuracies: list[float] = field(default_factory=list)
    """Pooled, after each task."""

    @property
    def average(self) -> float:
        return fmean(self.accuracies)

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.seconds[part] = self.seconds.get(part, 0) + time.perf_counter() - start
