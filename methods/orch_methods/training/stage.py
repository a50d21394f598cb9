"""One call of the training loop, and the options that describe it."""

import math
from typing import Literal, NamedTuple

from orch_methods.data.transforms.views import Augmentation
from orch_methods.options import Count, Fraction, NonNegative, Options, Positive
from orch_methods.training.task import Task

Schedule = Literal["constant", "cosine", "quarter_cosine", "steps"]


class Stage(NamedTuple):
    """A method with several stages derives each from `options.stage(task)` with `_replace`."""

    epochs: int
    batch_size: int
    lr: float
    schedule: Schedule = "constant"
    drops: tuple[float, ...] = (0.3, 0.6, 0.8)
    """Under `steps`, the rate falls tenfold at these fractions of `epochs`."""
    optimizer: Literal["sgd", "adam"] = "sgd"
    momentum: float = 0.9
    weight_decay: float = 0
    clip: float = 0
    """The largest norm of the gradient, or 0 for no limit."""
    drop_last: bool = False
    """Leave out an epoch's last, smaller batch, unless it is the only one."""
    augmentation: Augmentation = "resized_crop"

    def decay(self, epoch: int) -> float:
        """The factor on the learning rate in an epoch, counted from 0."""
        match self.schedule:
            case "cosine":
                return (1 + math.cos(math.pi * epoch / self.epochs)) / 2
            case "quarter_cosine" if epoch:  # CODA-Prompt's, which is one epoch late
                return math.cos(99 * math.pi * (epoch - 1) / (200 * (self.epochs - 1)))
            case "steps":
                return 0.1 ** sum(epoch >= max(1, round(at * self.epochs)) for at in self.drops)
        return 1


class LoopOptions(Options):
    """What any optimiser needs. The optimiser is new for each task."""

    epochs: Count = 20
    """Passes over each task's training images."""
    batch_size: Count = 128
    """Images in a step."""
    lr: Positive = 1e-3
    """The learning rate at the start of a task."""
    schedule: Schedule = "constant"
    """The learning rate over a task, stepped once an epoch; the cosines fall to 0."""

    def stage(self, task: Task) -> Stage:
        return Stage(self.epochs, self.batch_size, self.lr, self.schedule)


class SGDOptions(LoopOptions):
    momentum: Fraction = 0.9
    """SGD's momentum."""
    first_weight_decay: NonNegative = 5e-4
    """Weight decay on task 1."""
    weight_decay: NonNegative = 2e-4
    """Weight decay from task 2 on."""

    def stage(self, task: Task) -> Stage:
        decay = self.weight_decay if task.index else self.first_weight_decay
        return super().stage(task)._replace(momentum=self.momentum, weight_decay=decay)


class AdamOptions(LoopOptions):
    weight_decay: NonNegative = 0
    """Adam's L2 penalty."""

    def stage(self, task: Task) -> Stage:
        return super().stage(task)._replace(optimizer="adam", weight_decay=self.weight_decay)


class ScratchOptions(LoopOptions):
    """What training from scratch adds. It goes with `SGDOptions` or `AdamOptions`."""

    drops: tuple[Fraction, ...] = (0.3, 0.6, 0.8)
    """With schedule: steps, the fractions of the epochs at which the rate falls tenfold."""
    clip: NonNegative = 0
    """The largest norm of the gradient, or 0 for no limit."""
    augmentation: Augmentation = "resized_crop"
    """The training transform."""

    def stage(self, task: Task) -> Stage:
        stage = super().stage(task)
        return stage._replace(drops=self.drops, clip=self.clip, augmentation=self.augmentation)
