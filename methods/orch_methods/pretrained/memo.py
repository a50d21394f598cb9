"""MEMO: DER with a shared trunk, so that a task adds only a copy of the last block."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from orch_methods.backbones.vit import ViT
from orch_methods.options import Count, Positive
from orch_methods.pretrained.der import DER, DEROptions
from orch_methods.training.frozen import Frozen
from orch_methods.training.learner import Context
from orch_methods.training.loop import train
from orch_methods.training.stage import Stage
from orch_methods.training.task import Task


class MEMOOptions(DEROptions):
    recipes = {"vit imagenet-r": {"epochs": 10, "first_length": 1, "exemplars_per_class": 20}}

    epochs: Count = 20
    first_length: Positive = 0.5
    """Task 1's epochs, as a multiple of `epochs`."""
    first_branch: Literal["pretrained", "random"] = "pretrained"
    """How the first branch's block starts. LAMDA-PILOT never loads its pre-trained weights."""

    def stage(self, task: Task) -> Stage:
        epochs = self.epochs if task.index else max(1, round(self.first_length * self.epochs))
        return super().stage(task)._replace(epochs=epochs)

    def footnotes(self) -> list[str]:
        note = "MEMO's last block starts from random weights, as it does in LAMDA-PILOT."
        return super().footnotes() + ([note] if self.first_branch == "random" else [])


class LastBlock(nn.Module):
    """Takes a ViT's last block and final LayerNorm out of it, and leaves it as the trunk."""

    def __init__(self, vit: ViT) -> None:
        super().__init__()
        model, self.top = vit.model, deepcopy(vit)
        self.top.model = nn.ModuleDict({"blocks": model.blocks[-1:], "norm": model.norm})
        model.blocks, model.norm = model.blocks[:-1], nn.Identity()

    def forward(self, tokens: Tensor) -> Tensor:
        return self.top.features(tokens, start=0)

    @torch.no_grad()
    def randomise(self) -> None:
        """torch's usual starts, with q, k and v drawn in turn."""
        block = self.top.blocks[0]
        for layer in block.modules():
            if layer is block.attn.qkv:
                bound = layer.in_features**-0.5
                for third in zip(*(each.chunk(3) for each in layer.parameters()), strict=True):
                    for part in third:
                        part.uniform_(-bound, bound)
            elif isinstance(layer, nn.Linear | nn.LayerNorm):
                layer.reset_parameters()


class MEMO(DER):
    Options = MEMOOptions
    source = "Zhou et al., A Model or 603 Exemplars, ICLR 2023"

    def __init__(self, variants: Sequence[MEMOOptions], context: Context) -> None:
        branch = LastBlock(context.vit)
        if variants[0].first_branch == "random":
            branch.randomise()
        super().__init__(variants, context, branch)
        self.trunk = context.vit
        self.tokens = partial(self.trunk.tokens, stop=len(self.trunk.blocks))
        self.frozen_trunk = Frozen(self.tokens)  # from task 2 on, and in every test
        self.finished = [Frozen(network, self.frozen_trunk) for network in self.branches.networks]

    def optimise(
        self, task: Task, parameters: list[nn.Parameter], loss: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        stage = self.options.stage(task)
        if task.index:
            train(task, stage, parameters, loss, through=self.frozen_trunk)
        else:
            parameters = [*parameters, *self.trunk.requires_grad_(True).parameters()]
            train(task, stage, parameters, lambda images, y: loss(self.tokens(images), y))

    def embed(self, images: Tensor, tasks: int) -> Tensor:
        return super().embed(self.tokens(images), tasks)
