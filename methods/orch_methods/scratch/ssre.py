"""SSRE: each task trains 1x1 side branches of a frozen network, which then merge into it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.resnet import ResNet
from orch_methods.families.prototype_replay import PrototypeReplay, WeightedOptions
from orch_methods.options import Count, Fraction, NonNegative, Positive
from orch_methods.parts.geometry import cosines
from orch_methods.training.loop import train
from orch_methods.training.stage import Stage
from orch_methods.training.task import Task


class SSREOptions(WeightedOptions):
    """Values from task 2 on are those of the authors' code, and task 1 has PASS's schedule."""

    epochs: Count = 60
    """Passes over each later task. Task 1 has 101 for every 60."""
    batch_size: Count = 128
    """Images in a step, and replayed means too. Task 1 has half as many."""
    lr: Positive = 2e-4
    """The learning rate at the start of each later task. Task 1 starts at 0.001."""
    drops: tuple[Fraction, ...] = (0.75,)
    weight_decay: NonNegative = 5e-4
    distillation_weight: NonNegative = 1.0
    similarity_gradient: bool = True
    """Whether the gradient flows through an image's weights, as in the authors' code and not in
    PyCIL's."""

    def first_stage(self, stage: Stage) -> Stage:
        return stage._replace(
            epochs=round(stage.epochs * 101 / 60),
            batch_size=max(1, stage.batch_size // 2),
            lr=1e-3,
            drops=(45 / 101, 90 / 101),
        )


@torch.no_grad()
def fold_batch_norms(backbone: ResNet) -> None:
    """Move the scale of the blocks' batch norms into their kernels, leaving each only a shift.

    A side branch then adds to the normalised output, so its steps are not scaled by channel.
    """
    for block in backbone.blocks:
        for conv, norm in ((block.conv1, block.bn1), (block.conv2, block.bn2)):
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            conv.weight *= scale[:, None, None, None]
            norm.bias -= scale * norm.running_mean
            norm.weight.fill_(1)
            norm.running_mean.zero_()
            norm.running_var.fill_(1 - norm.eps)


@contextmanager
def side_branches(backbone: ResNet) -> Iterator[list[Tensor]]:
    """Structural expansion: a zero 1x1 kernel beside each 3x3 convolution of the blocks.

    On leaving comes the reparameterisation: each is added to the centre of its 3x3 kernel.
    """

    def add_branch(kernel: Tensor, conv: nn.Conv2d, inputs: tuple[Tensor], main: Tensor) -> Tensor:
        return main + F.conv2d(inputs[0], kernel, stride=conv.stride)

    convs = [conv for block in backbone.blocks for conv in (block.conv1, block.conv2)]
    kernels = [c.weight.new_zeros(*c.weight.shape[:2], 1, 1).requires_grad_() for c in convs]
    with ExitStack() as hooks:
        for conv, kernel in zip(convs, kernels, strict=True):
            hooks.enter_context(conv.register_forward_hook(partial(add_branch, kernel)))
        yield kernels
    with torch.no_grad():
        for conv, kernel in zip(convs, kernels, strict=True):
            conv.weight[:, :, 1:2, 1:2] += kernel


class SSRE(PrototypeReplay[SSREOptions]):
    Options = SSREOptions
    source = (
        "Zhu et al., Self-Sustaining Representation Expansion for Non-Exemplar Class-Incremental"
        " Learning, CVPR 2022"
    )

    def loss(self, old: ResNet | None, images: Tensor, labels: Tensor) -> Tensor:
        """Prototype selection: the more like an old class, the more an image distils."""
        options, features = self.options, self.backbone(images)
        ce = F.cross_entropy(self.logits(features) / options.temperature, labels, reduction="none")
        if old is None:
            return ce.mean()
        compared = features if options.similarity_gradient else features.detach()
        similarity = cosines(compared, self.means[: self.classes_seen]).amax(dim=1)
        kd: Tensor = (similarity * (features - old(images)).norm(dim=1)).sum()
        replayed = self.old_labels()
        proto = F.cross_entropy(self.logits(self.means[replayed]) / options.temperature, replayed)
        new: Tensor = ((1 - similarity) * ce).mean()
        return new + options.prototype_weight * proto + options.distillation_weight * kd

    def fit(self, task: Task, old: ResNet | None) -> None:
        stage, loss = self.options.stage(task), partial(self.loss, old)
        if old is None:
            train(task, stage, self.trainable(), loss)
            fold_batch_norms(self.backbone)
            return
        self.backbone.requires_grad_(False).eval()
        with side_branches(self.backbone) as kernels:
            train(task, stage, [*kernels, *self.trainable()], loss)
