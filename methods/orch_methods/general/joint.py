"""Joint: go on training on all the data so far, as an upper bound."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from orch_methods.data.images import Images
from orch_methods.parts.network import Network, NetworkOptions
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.loop import train
from orch_methods.training.task import Task


class JointOptions(NetworkOptions):
    def footnotes(self) -> list[str]:
        return ["Joint keeps every training image: it is an upper bound."]


class Joint(Learner[JointOptions]):
    Options = JointOptions
    backbones = ("vit", "resnet")
    readouts = ("linear",)
    source = "The usual upper bound, as in FACIL"

    def __init__(self, variants: Sequence[JointOptions], context: Context) -> None:
        super().__init__(variants, context)
        self.network = Network(context)

    def budget(self, classes: int) -> float:
        return math.inf

    def learn(self, task: Task) -> None:
        task, tasks = self.memory.joined(task), task.index + 1

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            return F.cross_entropy(self.network(images, tasks), labels)

        train(task, self.options.stage(task), self.network.trainable(tasks), loss)
        self.memory.keep(task, torch.arange(len(task.labels), device=task.labels.device))

    def score(self, images: Images, options: JointOptions) -> Scores:
        return self.network.scores(images, self.tasks_done)
