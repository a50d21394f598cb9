"""What a method is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from torch import Tensor, nn

from methods.backbones.vit import Shape, ViT
from methods.data.images import Images
from methods.options import Options
from methods.training.frozen import Frozen
from methods.training.randomness import Randomness

OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Context:
    """What stays the same for a whole run."""

    backbone: ViT
    pretrained: Frozen
    """The backbone's features, shared between cells. For methods that never change it."""
    task_sizes: tuple[int, ...]
    random: Randomness


@dataclass(frozen=True)
class Task:
    """One task's training data. Classes are numbered in the order in which they arrive."""

    index: int
    """From 0."""
    classes: range
    images: Images
    labels: Tensor
    augment: bool
    random: Randomness
    on_epoch: Callable[[int, int, float], None]
    """Told the epochs done, the epochs in all, and the mean loss."""


@dataclass(frozen=True)
class Scores:
    readouts: dict[str, Tensor]
    """For each readout, images x classes seen. The highest score is the prediction."""
    task_aware: dict[str, Tensor] = field(default_factory=dict)
    """Scores to use when the task is known, for readouts whose own would be wrong."""
    measures: dict[str, Tensor] = field(default_factory=dict)
    """A number for each image, as "readout/name". The result keeps their mean after each task."""


class Learner(nn.Module, ABC, Generic[OptionsT]):
    """A method. Its parameters and buffers are its whole state, and keep their shapes.

    It is built on the CPU and then moved to the device. A checkpoint leaves the backbone out,
    unless the learner holds it as an attribute.
    """

    Options: ClassVar[type[Options]]
    readouts: ClassVar[tuple[str, ...]]
    """The prediction rules; the first is the headline."""
    measures: ClassVar[tuple[str, ...]] = ()
    """The names in `Scores.measures`."""
    source: ClassVar[str]

    def __init__(self, variants: Sequence[OptionsT], context: Context) -> None:
        """`variants` differ only in inference-only options; one training serves them all."""
        super().__init__()
        self.options, self.context = variants[0], context
        self.tasks_done = 0  # the protocol counts

    @classmethod
    def check(cls, options: Any, backbone: Shape, task_sizes: Sequence[int]) -> None:
        """Raise InputError if the method cannot run like this. Called before any training."""

    @abstractmethod
    def learn(self, task: Task) -> None: ...

    @abstractmethod
    def score(self, images: Images, options: OptionsT) -> Scores:
        """Score each image on its own, under one of the variants."""

    def restore(self, state: dict[str, Tensor], tasks_done: int) -> None:
        """Bring a new learner to where a `state_dict()` was taken."""
        self.load_state_dict(state)
        self.tasks_done = tasks_done
