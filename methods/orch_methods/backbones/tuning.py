"""The one way to tune a ViT: hand it a `Tuning` for each block, with each pass.

The ViT itself stays as it is, so any number of tunings can take turns on it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn


class Tuning:
    """The places where a block can be changed, in the order of a pass. This one changes none."""

    qkv: Tensor | None = None
    """Stands in for the weight of the block's fused q, k and v."""

    def enter(self, patches: Tensor) -> Tensor:
        """For the first block only: the embedded patches."""
        return patches

    def normalise(self, norm: nn.Module, x: Tensor) -> Tensor:
        """The attention's input. Tokens added at its end give keys and values only."""
        normed: Tensor = norm(x)
        return normed

    def project(self, name: str, projected: Tensor, normed: Tensor) -> Tensor:
        """q, k or v, by `name`: images x tokens x width."""
        return projected

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Each is images x heads x tokens x the width of a head."""
        return F.scaled_dot_product_attention(q, k, v)

    def beside(self, normed: Tensor, attended: Tensor) -> Tensor:
        """The attention's output, given its input."""
        return attended

    def feed_forward(self, block: Any, x: Tensor) -> Tensor:
        """What the block's second half adds to the stream."""
        update: Tensor = block.ls2(block.mlp(block.norm2(x)))
        return update

    def leave(self, tokens: Tensor) -> Tensor:
        """For the last block only: its outputs, after the final LayerNorm."""
        return tokens


@dataclass
class Merged(Tuning):
    """A finished tuning of q, k and v, at the cost of the plain block."""

    qkv: Tensor | None


class Tuner(nn.Module, ABC):
    """The parameters behind the tunings of a ViT's first blocks, or of all."""

    @abstractmethod
    def tunings(self) -> list[Tuning]: ...
