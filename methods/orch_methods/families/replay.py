"""What iCaRL, DER, FOSTER and MEMO share: training with a memory, and their two readouts."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.backbone import Shape
from orch_methods.data.images import Images
from orch_methods.errors import InputError
from orch_methods.parts.exemplars import ReplayOptions, remember
from orch_methods.parts.geometry import cosines, prototypes
from orch_methods.training.frozen import Frozen, evaluating
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.task import Task


class Replay[OptionsT: ReplayOptions](Learner[OptionsT]):
    """`nme` is the nearest mean of a class's unit-length exemplar features."""

    readouts = ("linear", "nme")

    def __init__(self, variants: Sequence[OptionsT], context: Context, branches: int = 1) -> None:
        """`branches` is the most backbone features that `embed` will join."""
        super().__init__(variants, context)
        width = branches * context.backbone.width
        self.means = nn.Buffer(torch.zeros(sum(context.task_sizes), width))

    @classmethod
    def check(cls, options: ReplayOptions, backbone: Shape, task_sizes: Sequence[int]) -> None:
        options.check(task_sizes)
        if not options.quota(sum(task_sizes)):
            message = f"{cls.__name__} needs a memory; set exemplars or exemplars_per_class above 0"
            raise InputError(message, "exemplars")

    def budget(self, classes: int) -> float:
        return self.options.budget(classes)

    @abstractmethod
    def fit(self, task: Task) -> None:
        """Train on a task that holds the exemplars too."""

    @abstractmethod
    def embed(self, images: Tensor, tasks: int) -> Tensor:
        """The feature once `tasks` tasks are learned."""

    @abstractmethod
    def logits(self, features: Tensor) -> Tensor:
        """For the classes of the finished tasks."""

    def test_features(self, images: Images) -> Tensor:
        return Frozen(partial(self.embed, tasks=self.tasks_done))(images)

    def learn(self, task: Task) -> None:
        task, classes = self.memory.joined(task), task.classes.stop
        self.fit(task)
        with evaluating(self):  # one pass serves herding and every class's mean
            features = Frozen(partial(self.embed, tasks=task.index + 1))(task.images)
        herded_on = features if self.options.selection == "herding" else None
        kept = remember(self.memory, task, self.options.quota(classes), herded_on)
        means = prototypes(F.normalize(features[kept]), self.memory.labels, range(classes))
        self.means[:classes, : means.shape[1]] = means

    def score(self, images: Images, options: OptionsT) -> Scores:
        features = self.test_features(images)
        nme = cosines(features, self.means[: self.classes_seen, : features.shape[1]])
        return Scores({"linear": self.logits(features), "nme": nme}, features=features)
