"""How classes are ordered and dealt into tasks."""

import numpy as np

from orch_methods.errors import InputError
from orch_methods.options import Count, Model


class Scenario(Model):
    """Exactly one of `tasks` and `increment`; either may go with `first_task`."""

    tasks: Count | None = None
    increment: Count | None = None
    first_task: Count | None = None

    def sizes(self, classes: int) -> tuple[int, ...]:
        """The number of classes in each task."""
        first = [self.first_task] if self.first_task else []
        rest = classes - sum(first)
        if rest < 0:
            raise InputError(f"{self.first_task} classes, of only {classes}", key="first_task")
        if self.increment:
            if self.increment > classes:
                raise InputError(f"{self.increment} classes, of only {classes}", key="increment")
            whole, remainder = divmod(rest, self.increment)
            return (*first, *[self.increment] * whole, *([remainder] if remainder else []))
        assert self.tasks
        later = self.tasks - len(first)
        if later > rest:
            left = f"{rest} classes after the first task" if first else f"{classes} classes"
            raise InputError(f"more tasks than classes: {self.tasks} tasks, {left}", key="tasks")
        if rest and not later:
            raise InputError(f"the only task leaves {rest} classes out", key="first_task")
        return (*first, *(rest // later + (task < rest % later) for task in range(later)))

    def __str__(self) -> str:
        split = f"T={self.tasks}" if self.tasks else f"increment={self.increment}"
        return f"{split} first_task={self.first_task}" if self.first_task else split


def class_order(classes: int, seed: int) -> list[int]:
    """NumPy's legacy permutation, the order that the field's toolboxes use."""
    return [int(label) for label in np.random.RandomState(seed).permutation(classes)]
