"""iCaRL: replay herded exemplars, and distil the previous network's old-class logits."""

from collections.abc import Sequence
from functools import partial

import torch.nn.functional as F
from torch import Tensor

from orch_methods.families.replay import Replay
from orch_methods.parts.distillation import KDOptions, kd_loss
from orch_methods.parts.exemplars import ReplayOptions
from orch_methods.parts.network import Network, NetworkOptions
from orch_methods.training.frozen import teacher
from orch_methods.training.learner import Context
from orch_methods.training.loop import train
from orch_methods.training.task import Task


class ICaRLOptions(NetworkOptions, KDOptions, ReplayOptions):
    """LAMDA-PILOT's recipe on a ViT. From scratch, that of PyCIL's later tasks."""

    recipes = {
        "vit imagenet-r": {"batch_size": 32, "exemplars_per_class": 20},
        "resnet": {
            "epochs": 170,
            "lr": 0.1,
            "schedule": "steps",
            "drops": (80 / 170, 120 / 170),
            "augmentation": "basic",
        },
    }


class ICaRL(Replay[ICaRLOptions]):
    Options = ICaRLOptions
    backbones = ("vit", "resnet")
    source = "Rebuffi et al., iCaRL: Incremental Classifier and Representation Learning, CVPR 2017"

    def __init__(self, variants: Sequence[ICaRLOptions], context: Context) -> None:
        super().__init__(variants, context)
        self.network = Network(context)

    def loss(self, task: Task, previous: Network, images: Tensor, labels: Tensor) -> Tensor:
        logits = self.network(images, task.index + 1)
        loss = F.cross_entropy(logits, labels)
        if task.index == 0:
            return loss
        kd = kd_loss(logits, previous(images, task.index), self.options.kd_temperature)
        return loss + self.options.kd_weight * kd

    def fit(self, task: Task) -> None:
        loss = partial(self.loss, task, teacher(self.network))
        train(task, self.options.stage(task), self.network.trainable(task.index + 1), loss)

    def embed(self, images: Tensor, tasks: int) -> Tensor:
        features: Tensor = self.network.backbone(images)
        return features

    def logits(self, features: Tensor) -> Tensor:
        return self.network.head.forward(features, self.tasks_done)
