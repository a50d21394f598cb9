"""Which old images the memory keeps, and how many."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor

from orch_methods.errors import InputError
from orch_methods.options import Integer, Options
from orch_methods.training.memory import Memory
from orch_methods.training.task import Task

Limit = Annotated[Integer, Field(ge=0)]


class ExemplarOptions(Options):
    """For a method that can do without a memory. Its learner passes on `budget` and `check`."""

    exemplars: Limit = 0
    """Training images kept in all, shared equally among the classes seen."""

    def quota(self, classes: int) -> int:
        """The images that a class may keep once this many classes have been seen."""
        return self.exemplars // classes

    def budget(self, classes: int) -> int:
        return self.quota(classes) * classes

    def check(self, task_sizes: Sequence[int]) -> None:
        if 0 < self.exemplars < (classes := sum(task_sizes)):
            message = f"{self.exemplars} exemplars leave none for each of {classes} classes"
            raise InputError(f"{message}; give {classes} or more", "exemplars")

    def footnotes(self) -> list[str]:
        note = "Exemplars are drawn at random; how they are chosen and used is our interpretation."
        return super().footnotes() + ([note] if self.exemplars else [])


class ReplayOptions(ExemplarOptions):
    """For a method that was published with a memory."""

    alternatives = frozenset({"exemplars", "exemplars_per_class"})

    exemplars: Limit = 2000
    exemplars_per_class: Limit = 0
    """Training images kept of each class. Where `exemplars` is set too, both limits hold."""
    selection: Literal["herding", "random"] = "herding"
    """How a new class's exemplars are chosen."""

    @model_validator(mode="before")
    @classmethod
    def _a_given_limit_replaces_the_default(cls, given: dict[str, Any]) -> dict[str, Any]:
        unset = dict.fromkeys(cls.alternatives, 0)
        return unset | given if cls.alternatives & given.keys() else given

    def quota(self, classes: int) -> int:
        limits = (super().quota(classes), self.exemplars_per_class)
        return min(filter(None, limits), default=0)

    def footnotes(self) -> list[str]:
        return super().footnotes() if self.selection == "random" else []


def remember(memory: Memory, task: Task, quota: int, features: Tensor | None = None) -> Tensor:
    """Keep `quota` images of each class of `memory.joined(task)`, and return their positions.

    Old classes keep their first picks. New ones are herded on `features`, or drawn without them.
    """
    kept = []
    for label in range(task.classes.stop):
        (positions,) = torch.where(task.labels == label)
        if label in task.classes and features is not None:
            positions = positions[herd(features[positions], quota)]
        elif label in task.classes:
            order = torch.randperm(len(positions), generator=task.random.torch(label, "exemplars"))
            positions = positions[order]
        kept.append(positions[:quota])
    memory.keep(task, everything := torch.cat(kept))
    return everything


def herd(features: Tensor, count: int) -> Tensor:
    """Up to `count` rows, each the unused one that brings the picks' mean nearest to the class's.

    On unit vectors, ‖μ - (f + picked)/k‖ is least where f·(kμ - picked) is greatest.
    """
    unit = F.normalize(features.double())
    mean, picked = unit.mean(dim=0), torch.zeros_like(unit[0])
    picks = torch.zeros(min(count, len(unit)), dtype=torch.long, device=unit.device)
    for k in range(len(picks)):
        gains = unit @ ((k + 1) * mean - picked)
        picks[k] = gains.index_fill(0, picks[:k], -torch.inf).argmax()
        picked += unit[picks[k]]
    return picks
