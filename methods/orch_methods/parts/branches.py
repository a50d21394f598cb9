"""Networks side by side, of which the newest trains, and the head that reads them all."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.parts.heads import linear


class Branches(nn.Module):
    """`count` networks like `first`, with features `width` wide, under one linear head."""

    def __init__(self, first: nn.Module, count: int, width: int, classes: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList([first, *(deepcopy(first) for _ in range(count - 1))])
        self.width = width
        self.weight = nn.Buffer(torch.zeros(classes, count * width))
        self.bias = nn.Buffer(torch.zeros(classes))

    def forward(self, inputs: Tensor, count: int) -> Tensor:
        """The features of the first `count` branches, joined."""
        return torch.cat([network(inputs) for network in self.networks[:count]], dim=1)

    def logits(self, features: Tensor, classes: int) -> Tensor:
        return F.linear(features, self.weight[:classes, : features.shape[1]], self.bias[:classes])

    def grow(self, index: int) -> list[nn.Parameter]:
        """Start a branch as a copy of the one before it, and freeze all others."""
        if index:
            self.networks[index].load_state_dict(self.networks[index - 1].state_dict())
        self.networks.requires_grad_(False)
        return list(self.networks[index].requires_grad_(True).parameters())

    @torch.no_grad()
    def widened_head(self, index: int, new: range, generator: torch.Generator) -> nn.Linear:
        """A head to train with branch `index`: fresh, except old classes on old branches."""
        head = linear((index + 1) * self.width, new.stop, generator).to(self.weight.device)
        old = slice(new.start), slice(index * self.width)
        head.weight[old], head.bias[: new.start] = self.weight[old], self.bias[: new.start]
        return head

    def keep_head(self, weight: Tensor, bias: Tensor) -> None:
        self.weight[: len(weight), : weight.shape[1]] = weight.detach()
        self.bias[: len(bias)] = bias.detach()
