"""What one side of a comparison did."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean, median

import torch


@dataclass
class Outcome:
    seconds: dict[str, float] = field(default_factory=dict)
    """For the `whole` work, and for the part of it that is `score`."""
    epochs: list[float] = field(default_factory=list)
    """The seconds of each."""
    accuracies: list[float] = field(default_factory=list)
    """Pooled, after each task."""

    @property
    def average(self) -> float:
        return fmean(self.accuracies)

    def of(self, part: str) -> float:
        return median(self.epochs) if part == "epoch" else self.seconds[part]

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        if part == "epoch":
            self.epochs.append(seconds)
        else:
            self.seconds[part] = self.seconds.get(part, 0) + seconds
