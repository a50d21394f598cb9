"""LAE's three parameter-efficient modules, for the first `blocks`.

Each has scales that are learned from 1. `size` is an adapter's width, a LoRA's rank or a prefix's
length.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.tuning import Tuner, Tuning
from orch_methods.parts.low_rank import Factors, low_rank
from orch_methods.parts.prefix import CompensatedPrefix


@dataclass
class ParallelAdapter(Tuning):
    """Adds s * Up(GELU(Down x)) to the attention's output."""

    down: Tensor
    down_bias: Tensor
    up: Tensor
    up_bias: Tensor
    scale: Tensor

    def beside(self, normed: Tensor, attended: Tensor) -> Tensor:
        hidden = F.gelu(F.linear(normed, self.down, self.down_bias))
        return attended + F.linear(hidden, self.scale * self.up, self.scale * self.up_bias)


class AdapterTuner(Tuner):
    def __init__(self, blocks: int, size: int, width: int, generator: torch.Generator) -> None:
        super().__init__()
        down = torch.empty(blocks, size, width)
        self.down = nn.Parameter(down.uniform_(-(width**-0.5), width**-0.5, generator=generator))
        self.down_bias = nn.Parameter(torch.zeros(blocks, size))
        self.up = nn.Parameter(torch.zeros(blocks, width, size))
        self.up_bias = nn.Parameter(torch.zeros(blocks, width))
        self.scale = nn.Parameter(torch.ones(blocks))

    def tunings(self) -> list[Tuning]:
        return [*map(ParallelAdapter, self.down, self.down_bias, self.up, self.up_bias, self.scale)]


class LoRATuner(Tuner):
    """On keys and values."""

    def __init__(self, blocks: int, size: int, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.factors = Factors(blocks, size, width, generator)
        self.scale = nn.Parameter(torch.ones(blocks, 2, 1, 1))

    def tunings(self) -> list[Tuning]:
        return low_rank("kv", self.factors.update(self.scale))


class PrefixTuner(Tuner):
    def __init__(self, blocks: int, size: int, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.rows = nn.Parameter(0.01 * torch.rand(blocks, 2, size, width, generator=generator))
        self.scale = nn.Parameter(torch.ones(blocks, 2, 1, 1))

    def tunings(self) -> list[Tuning]:
        return [*map(CompensatedPrefix, self.scale * self.rows)]
