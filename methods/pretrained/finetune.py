"""Finetune: train the whole network on each task in turn, with nothing against forgetting."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.components.heads import uniform_linear
from methods.data.images import Images
from methods.learner import Context, Learner, Scores
from methods.training.frozen import Frozen
from methods.training.loop import train
from methods.training.stage import SGDOptions
from methods.training.task import Task


class FinetuneOptions(SGDOptions):
    toys = {"vit": {"lr": 1e-4}}

    loss_over: Literal["new", "all"] = "new"
    """The classes in the cross-entropy: the task's own, or all seen, which forgets far more."""


class Finetune(Learner[FinetuneOptions]):
    Options = FinetuneOptions
    readouts = ("linear",)
    source = "The usual lower bound, with the recipe of LAMDA-PILOT"

    def __init__(self, variants: Sequence[FinetuneOptions], context: Context) -> None:
        super().__init__(variants, context)
        self.backbone = context.backbone.requires_grad_(True)
        self.heads = nn.ModuleList(
            uniform_linear(self.backbone.width, size, context.random.torch(task, "head"))
            for task, size in enumerate(context.task_sizes)
        )

    def logits(self, images: Tensor, tasks: int) -> Tensor:
        features = self.backbone(images)
        return torch.cat([head(features) for head in self.heads[:tasks]], dim=1)

    def loss(self, task: Task, images: Tensor, labels: Tensor) -> Tensor:
        # Old heads stay in the graph with a zero gradient, so weight decay shrinks them.
        first = task.classes.start if self.options.loss_over == "new" else 0
        return F.cross_entropy(self.logits(images, task.index + 1)[:, first:], labels - first)

    def learn(self, task: Task) -> None:
        train(task, self.options.stage(task), self.parameters(), partial(self.loss, task))

    def score(self, images: Images, options: FinetuneOptions) -> Scores:
        return Scores({"linear": Frozen(partial(self.logits, tasks=self.tasks_done))(images)})
