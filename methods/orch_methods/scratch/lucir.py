"""LUCIR: a cosine head, features held in direction, and a margin between old and new classes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.backbone import Shape
from orch_methods.data.images import Images
from orch_methods.data.transforms.views import Augmentation
from orch_methods.options import Count, Fraction, NonNegative, Positive
from orch_methods.parts.exemplars import Limit, ReplayOptions, remember
from orch_methods.parts.heads import CosineHead
from orch_methods.parts.network import Network
from orch_methods.training.frozen import Frozen, evaluating, teacher
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.loop import train
from orch_methods.training.stage import Schedule, ScratchOptions, SGDOptions
from orch_methods.training.task import Task


class LUCIROptions(ScratchOptions, SGDOptions, ReplayOptions):
    """The paper's own memory is exemplars_per_class: 20 with selection: herding."""

    recipes = {"resnet imagenet-subset": {"less_forget_weight": 10}}

    epochs: Count = 160
    lr: Positive = 0.1
    schedule: Schedule = "steps"
    drops: tuple[Fraction, ...] = (0.5, 0.75)
    weight_decay: NonNegative = 5e-4
    augmentation: Augmentation = "basic"
    exemplars: Limit = 0
    selection: Literal["herding", "random"] = "random"
    less_forget_weight: NonNegative = 5
    """λ_base, which is multiplied by √(old classes / new classes)."""
    rank_weight: NonNegative = 1
    """The weight of the margin ranking loss, which acts on exemplars only."""
    rank_margin: NonNegative = 0.5
    """m: how far an exemplar's own cosine should be above those of new classes."""
    hard_negatives: Count = 2
    """K: how many of the nearest new classes each exemplar is ranked against."""


class LUCIR(Learner[LUCIROptions]):
    Options = LUCIROptions
    backbones = ("resnet",)
    readouts = ("cosine",)
    source = "Hou et al., Learning a Unified Classifier Incrementally via Rebalancing, CVPR 2019"

    def __init__(self, variants: Sequence[LUCIROptions], context: Context) -> None:
        super().__init__(variants, context)
        context.resnet.drop_last_relus(1)
        head = CosineHead(context.backbone.width, context.task_sizes, context.random)
        self.network = Network(context, head)

    @classmethod
    def check(cls, options: LUCIROptions, backbone: Shape, task_sizes: Sequence[int]) -> None:
        options.check(task_sizes)

    def budget(self, classes: int) -> float:
        return self.options.budget(classes)

    def loss(self, task: Task, previous: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
        options, head, features = self.options, self.network.head, self.network.backbone(images)
        assert isinstance(head, CosineHead)
        cosines = head.cosines(features, task.index + 1)
        loss = F.cross_entropy(head.scale * cosines, labels)
        if task.index:
            less_forget = (1 - F.cosine_similarity(features, previous(images))).mean()
            loss = loss + adaptive_weight(options.less_forget_weight, task.classes) * less_forget
        if len(self.memory):
            old, margin, negatives = task.classes.start, options.rank_margin, options.hard_negatives
            loss = loss + options.rank_weight * ranking_loss(
                cosines, labels, old, margin, negatives
            )
        return loss

    def learn(self, task: Task) -> None:
        options, network, task = self.options, self.network, self.memory.joined(task)
        loss = partial(self.loss, task, teacher(network.backbone))
        train(task, options.stage(task), network.trainable(task.index + 1, task.index), loss)
        quota, features = options.quota(task.classes.stop), None
        if quota and options.selection == "herding":
            with evaluating(network):
                features = Frozen(network.backbone)(task.images)
        remember(self.memory, task, quota, features)

    def score(self, images: Images, options: LUCIROptions) -> Scores:
        return self.network.scores(images, self.tasks_done, "cosine")


def adaptive_weight(base: float, new: range) -> float:
    """λ, which grows with the old classes."""
    return base * math.sqrt(new.start / len(new))


def ranking_loss(cosines: Tensor, labels: Tensor, old: int, margin: float, count: int) -> Tensor:
    """The mean hinge between an old image's own class and its `count` nearest new ones."""
    new = cosines[:, old:]
    negatives = new.topk(min(count, new.shape[1])).values
    hinges = (margin - cosines.gather(1, labels[:, None]) + negatives).relu().mean(dim=1)
    is_old = labels < old
    return (hinges * is_old).sum() / is_old.sum().clamp(min=1)
