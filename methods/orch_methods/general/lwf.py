"""LwF: fine-tune, and distil the previous network's old-class logits on the new images."""

from torch import Tensor

from orch_methods.general.finetune import Finetune, FinetuneOptions, Loss
from orch_methods.options import NonNegative
from orch_methods.parts.distillation import KDOptions, kd_loss
from orch_methods.training.frozen import teacher
from orch_methods.training.task import Task


class LwFOptions(FinetuneOptions, KDOptions):
    """On a ViT, PyCIL's loss with Finetune's recipe. From scratch, FACIL's loss."""

    recipes = {"resnet": FinetuneOptions.recipes["resnet"] | {"kd_weight": 1}}

    kd_weight: NonNegative = 3


class LwF(Finetune):
    Options = LwFOptions
    options: LwFOptions
    source = "Li and Hoiem, Learning without Forgetting, ECCV 2016"

    def loss(self, task: Task) -> Loss:
        if task.index == 0:
            return super().loss(task)
        options, previous = self.options, teacher(self.network)

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            logits = self.network(images, task.index + 1)
            kd = kd_loss(logits, previous(images, task.index), options.kd_temperature)
            return self.cross_entropy(task, logits, labels) + options.kd_weight * kd

        return loss
