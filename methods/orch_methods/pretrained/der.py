"""DER: freeze the old ViTs, add a copy of the latest for each task, and classify all features."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.data.images import Images
from orch_methods.families.replay import Replay
from orch_methods.options import Count, NonNegative
from orch_methods.parts.branches import Branches
from orch_methods.parts.exemplars import ReplayOptions
from orch_methods.parts.heads import linear
from orch_methods.training.frozen import Frozen
from orch_methods.training.learner import Context
from orch_methods.training.loop import train
from orch_methods.training.stage import SGDOptions
from orch_methods.training.task import Task


class DEROptions(SGDOptions, ReplayOptions):
    recipes = {"vit imagenet-r": {"batch_size": 64, "exemplars_per_class": 20}}

    epochs: Count = 10
    batch_size: Count = 32
    auxiliary_weight: NonNegative = 1
    """The weight of the loss that makes the new branch tell new classes from all old ones."""


class DER(Replay[DEROptions]):
    Options = DEROptions
    source = "Yan et al., DER: Dynamically Expandable Representation, CVPR 2021"

    def __init__(
        self, variants: Sequence[DEROptions], context: Context, branch: nn.Module | None = None
    ) -> None:
        sizes, width = context.task_sizes, context.backbone.width
        super().__init__(variants, context, branches=len(sizes))
        self.branches = Branches(branch or context.backbone, len(sizes), width, sum(sizes))
        # A branch is frozen after its task, so it sees each test image once.
        self.finished = [Frozen(network) for network in self.branches.networks]

    def loss(
        self, task: Task, head: nn.Linear, auxiliary: nn.Linear, inputs: Tensor, labels: Tensor
    ) -> Tensor:
        features = self.branches(inputs, task.index + 1)
        loss = F.cross_entropy(head(features), labels)
        if task.index == 0:
            return loss
        logits = auxiliary(features[:, -self.branches.width :])
        apart = F.cross_entropy(logits, auxiliary_labels(labels, task.classes.start))
        return loss + self.options.auxiliary_weight * apart

    def fit(self, task: Task) -> None:
        branches, random = self.branches, task.random
        head = branches.widened_head(task.index, task.classes, random.torch("head"))
        auxiliary = linear(branches.width, len(task.classes) + 1, random.torch("auxiliary"))
        auxiliary.to(task.images.device)
        parameters = [*branches.grow(task.index), *head.parameters(), *auxiliary.parameters()]
        self.optimise(task, parameters, partial(self.loss, task, head, auxiliary))
        branches.keep_head(head.weight, head.bias)

    def optimise(
        self, task: Task, parameters: list[nn.Parameter], loss: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        """`loss` takes the branches' input, which here is the images."""
        train(task, self.options.stage(task), parameters, loss)

    def embed(self, images: Tensor, tasks: int) -> Tensor:
        return self.branches.forward(images, tasks)

    def test_features(self, images: Images) -> Tensor:
        return torch.cat([branch(images) for branch in self.finished[: self.tasks_done]], dim=1)

    def logits(self, features: Tensor) -> Tensor:
        return self.branches.logits(features, self.classes_seen)


def auxiliary_labels(labels: Tensor, old: int) -> Tensor:
    """0 for any old class, and the new ones from 1."""
    return (labels - old + 1).clamp(min=0)
