"""What a running cell says of itself. Importing this does not import torch."""

from typing import NamedTuple


class Progress(NamedTuple):
    """`task` counts from 1. With no `loss`, the task is learned and its test has begun."""

    task: int
    tasks: int
    epoch: int = 0
    epochs: int = 0
    loss: float | None = None

    @property
    def fraction(self) -> float:
        return (self.task - 1 + (self.epoch / self.epochs if self.epochs else 1)) / self.tasks

    def __str__(self) -> str:
        task = f"task {self.task}/{self.tasks}"
        if self.loss is None:
            return f"{task} learned"
        return f"{task} epoch {self.epoch}/{self.epochs} loss {self.loss:.3f}"
