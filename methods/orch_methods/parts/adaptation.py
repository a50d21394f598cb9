"""Adapting a ViT to one task, under a cosine head that is then thrown away."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from orch_methods.backbones.tuning import Tuner
from orch_methods.backbones.vit import ViT
from orch_methods.options import Count, Fraction, NonNegative, Positive
from orch_methods.parts.add_ons import Adapters, DeepPrompts, ScaleAndShift
from orch_methods.parts.heads import CosineHead
from orch_methods.training.frozen import Frozen, evaluating
from orch_methods.training.learner import Context
from orch_methods.training.loop import train
from orch_methods.training.stage import LoopOptions, Schedule, Stage
from orch_methods.training.task import Task


class AdapterOptions(LoopOptions):
    """MLP adapters, trained by SGD."""

    batch_size: Count = 48
    lr: Positive = 0.01
    schedule: Schedule = "cosine"
    momentum: Fraction = 0.9
    """SGD's momentum."""
    weight_decay: NonNegative = 5e-4
    """SGD's weight decay."""
    adapter_width: Count = 64
    """The width of an adapter's bottleneck."""
    adapter_scale: Positive = 0.1
    """The factor on an adapter's output."""
    adapter_dropout: NonNegative = Field(0.1, lt=1)
    """The dropout rate in an adapter's bottleneck."""

    def stage(self, task: Task) -> Stage:
        return super().stage(task)._replace(momentum=self.momentum, weight_decay=self.weight_decay)

    def new_add_on(self, vit: ViT, generator: torch.Generator) -> Tuner:
        scale, dropout = self.adapter_scale, self.adapter_dropout
        return Adapters(vit, self.adapter_width, scale, dropout, generator)


class TuningOptions(AdapterOptions):
    """For a method that trains on task 1 only, and is published with several kinds of tuning."""

    epochs: Count = 20
    """Passes over task 1's training images. No later task trains."""
    tuning: Literal["adapter", "ssf", "vpt"] = "adapter"
    """What task 1 trains: MLP adapters, a scale and shift for each layer, or deep prompts."""
    prompt_tokens: Count = 5
    """With tuning: vpt, the prompts in each block."""

    def new_add_on(self, vit: ViT, generator: torch.Generator) -> Tuner:
        match self.tuning:
            case "ssf":
                return ScaleAndShift(vit, generator)
            case "vpt":
                return DeepPrompts(vit, self.prompt_tokens)
        return super().new_add_on(vit, generator)


class AdaptedViT(nn.Module):
    """The ViT as tuned on the task with this index. Its state is the add-on alone."""

    def __init__(self, options: AdapterOptions, context: Context, task: int = 0) -> None:
        super().__init__()
        self.options, self.context, self.task = options, context, task
        self.add_on = options.new_add_on(context.vit, context.random.torch(task, "tuning"))
        self.features = Frozen(self._embed)  # to be asked only once its task is learned

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.context.vit(images, self.add_on.tunings())
        return features

    def learn(self, task: Task) -> None:
        """Cross-entropy over the task's own classes. Any task but its own leaves it as it is."""
        if task.index != self.task:
            return
        head = CosineHead(self.context.vit.width, [len(task.classes)], task.random)
        head.to(task.images.device)

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            return F.cross_entropy(head(self(images), tasks=1), labels - task.classes.start)

        train(task, self.options.stage(task), [*self.parameters(), *head.parameters()], loss)

    def _embed(self, images: Tensor) -> Tensor:
        with evaluating(self):
            return self.forward(images)
