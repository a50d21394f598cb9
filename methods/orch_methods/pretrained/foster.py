"""FOSTER: boost the previous ViT with a second one, then compress the pair into one again."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from orch_methods.families.replay import Replay
from orch_methods.options import Count, NonNegative
from orch_methods.parts.branches import Branches
from orch_methods.parts.distillation import KDOptions, kd_loss
from orch_methods.parts.exemplars import Limit, ReplayOptions
from orch_methods.parts.heads import linear
from orch_methods.parts.network import Network
from orch_methods.training.learner import Context
from orch_methods.training.loop import train
from orch_methods.training.stage import Schedule, SGDOptions
from orch_methods.training.task import Task

Beta = Annotated[NonNegative, Field(lt=1)]


class FOSTEROptions(SGDOptions, KDOptions, ReplayOptions):
    batch_size: Count = 32
    schedule: Schedule = "cosine"
    weight_decay: NonNegative = 5e-4
    """Weight decay in boosting. Compression has none."""
    exemplars: Limit = 0
    exemplars_per_class: Limit = 20
    compression_epochs: Count | None = None
    """Passes in compression; `epochs` unless set."""
    boosting_beta: Beta = 0.96
    """β of the class weights that divide the logits in boosting; 0 weighs classes alike."""
    compression_beta: Beta = 0.97
    """β of the class weights on the teacher's probabilities in compression."""


class FOSTER(Replay[FOSTEROptions]):
    """Tests and herding use the boosted pair. The student is what the next task starts from."""

    Options = FOSTEROptions
    source = "Wang et al., FOSTER: Feature Boosting and Compression, ECCV 2022"

    def __init__(self, variants: Sequence[FOSTEROptions], context: Context) -> None:
        super().__init__(variants, context, branches=2)
        vit = context.backbone
        self.pair = Branches(deepcopy(vit), 2, vit.width, sum(context.task_sizes))
        self.student = Network(context)

    def fit(self, task: Task) -> None:
        if task.index == 0:
            stage, parameters = self.options.stage(task), self.student.trainable(1)
            train(task, stage, parameters, lambda x, y: F.cross_entropy(self.student(x, 1), y))
        self.take_student(max(task.index, 1))
        if task.index:
            self.boost(task)
        if 0 < task.index < len(self.context.task_sizes) - 1:  # no task follows the last student
            self.compress(task)

    def take_student(self, tasks: int) -> None:
        """Make the student the pair's first branch and head."""
        head = self.student.head
        self.pair.networks[0].load_state_dict(self.student.backbone.state_dict())
        bias = head.bias(tasks)
        assert bias is not None
        self.pair.keep_head(head.weight(tasks), bias)

    def boost(self, task: Task) -> None:
        options, pair, random = self.options, self.pair, task.random
        weights = class_weights(task.labels.bincount(), options.boosting_beta)
        head = pair.widened_head(1, task.classes, random.torch("head"))
        enhancer = linear(pair.width, task.classes.stop, random.torch("enhancer")).to(
            weights.device
        )

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            features = pair(images, 2)
            (old, new), logits = features.chunk(2, dim=1), head(features)
            aligned = F.cross_entropy(logits / weights, labels)
            enhanced = F.cross_entropy(enhancer(new), labels)
            kd = kd_loss(logits, pair.logits(old, task.classes.start), options.kd_temperature)
            return aligned + enhanced + options.kd_weight * kd

        parameters = [*pair.grow(1), *head.parameters(), *enhancer.parameters()]
        train(task, options.stage(task), parameters, loss)
        pair.keep_head(head.weight, head.bias)

    def compress(self, task: Task) -> None:
        options, tasks = self.options, task.index + 1
        weights = class_weights(task.labels.bincount(), options.compression_beta)

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            with torch.no_grad():
                boosted = self.pair.logits(self.pair(images, 2), task.classes.stop)
            return balanced_kd(
                self.student(images, tasks), boosted, weights, options.kd_temperature
            )

        epochs = options.compression_epochs or options.epochs
        stage = options.stage(task)._replace(epochs=epochs, weight_decay=0)
        train(task, stage, self.student.trainable(tasks), loss)

    def embed(self, images: Tensor, tasks: int) -> Tensor:
        return self.pair.forward(images, min(tasks, 2))

    def logits(self, features: Tensor) -> Tensor:
        return self.pair.logits(features, self.classes_seen)

    def stored_parameters(self) -> int:
        """What predicts: the pair and the means, and not the student."""
        return super().stored_parameters() - sum(p.numel() for p in self.student.parameters())


def class_weights(counts: Tensor, beta: float) -> Tensor:
    """One over each class's effective number of images, scaled to a mean of 1."""
    weights = (1 - beta) / (1 - beta ** counts.double())
    return (weights / weights.mean()).float()


def balanced_kd(student: Tensor, teacher: Tensor, weights: Tensor, temperature: float) -> Tensor:
    """KD with the teacher's probabilities multiplied by `weights` and normalised again."""
    return kd_loss(student, teacher + temperature * weights.log(), temperature)
