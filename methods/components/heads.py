"""Linear layers whose start depends only on a generator."""

import torch
from torch import nn


def uniform_linear(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """Weights uniform in ±√(3/inputs), bias 0."""
    bound = (3 / inputs) ** 0.5
    return _linear(torch.empty(outputs, inputs).uniform_(-bound, bound, generator=generator))


def kaiming_linear(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """Weights normal with variance 2/inputs, bias 0."""
    return _linear(nn.init.kaiming_normal_(torch.empty(outputs, inputs), generator=generator))


def xavier(rows: int, columns: int, generator: torch.Generator) -> torch.Tensor:
    return nn.init.xavier_uniform_(torch.empty(rows, columns), generator=generator)


def _linear(weight: torch.Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(len(weight)))
    return layer
