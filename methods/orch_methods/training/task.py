"""What a learner is handed for one task."""

from dataclasses import dataclass, field

from torch import Tensor
from torch.optim import Optimizer

from orch_methods.data.images import Images
from orch_methods.training.randomness import Randomness


class Stages:
    """Follows the calls of the training loop within one task."""

    def __init__(self) -> None:
        self.begun = 0
        self.most_parameters = 0

    def begin(self, optimizer: Optimizer) -> int:
        """The epochs of this stage that are already done."""
        self.begun += 1
        return 0

    def end_epoch(self, optimizer: Optimizer, epoch: int, epochs: int, loss: float) -> None:
        """`epoch` counts from 1."""


@dataclass(frozen=True)
class Task:
    """One task's training data. Classes are numbered in the order in which they arrive."""

    index: int
    """From 0."""
    classes: range
    """The new ones."""
    images: Images
    labels: Tensor
    augment: bool
    random: Randomness
    stages: Stages = field(default_factory=Stages)
    replayable: bool = False
    """See `Learner.replayable`."""
