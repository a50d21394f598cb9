"""LoRA as plain tensors, for what peft has no form of: learned scales, and sums of adapters."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.tuning import Merged, Tuning
from orch_methods.backbones.vit import ViT
from orch_methods.training.learner import Context


class Update(NamedTuple):
    """ΔW = B diag(scale) A, for two projections in each of the first blocks."""

    a: Tensor
    """blocks x 2 x rank x width."""
    b: Tensor
    """blocks x 2 x width x rank."""
    scale: Tensor
    """blocks x 2 x 1 x (rank, or 1)."""

    def dense(self) -> Tensor:
        return (self.b * self.scale) @ self.a

    def parts(self) -> "list[Update]":
        """One for each block; and of one block, one for each projection."""
        return [*map(Update, *self)]


class Factors(nn.Module):
    """A and B of one LoRA. A starts uniform in ±1/√width, and B at 0."""

    def __init__(self, blocks: int, rank: int, width: int, generator: torch.Generator) -> None:
        super().__init__()
        a = torch.empty(blocks, 2, rank, width)
        self.a = nn.Parameter(a.uniform_(-(width**-0.5), width**-0.5, generator=generator))
        self.b = nn.Parameter(torch.zeros(blocks, 2, width, rank))

    def update(self, scale: Tensor | float = 1) -> Update:
        return Update(self.a, self.b, scale * self.a.new_ones(len(self.a), 2, 1, 1))


class LoRAs(nn.Module):
    """For each task, a LoRA in every block."""

    def __init__(self, context: Context, rank: int) -> None:
        super().__init__()
        vit, random = context.vit, context.random
        self.each = [
            Factors(len(vit.blocks), rank, vit.width, random.torch(task, "lora"))
            for task in range(len(context.task_sizes))
        ]
        self.tasks = nn.ModuleList(self.each)


def summed(updates: Sequence[Update]) -> Update:
    """Finished updates as one of their summed rank. Only the scales still take a gradient."""
    return Update(
        torch.cat([each.a.detach() for each in updates], dim=2),
        torch.cat([each.b.detach() for each in updates], dim=3),
        torch.cat([each.scale.expand(-1, -1, 1, each.a.shape[2]) for each in updates], dim=3),
    )


class LowRank(Tuning):
    """In one block: `updates` on the projections in `names`, over the weight `qkv` if given."""

    def __init__(self, names: str, updates: Sequence[Update], qkv: Tensor | None) -> None:
        self.names, self.qkv = names, qkv
        self.terms = [update.parts() for update in updates]

    def project(self, name: str, projected: Tensor, normed: Tensor) -> Tensor:
        if name not in self.names:
            return projected
        which = self.names.index(name)
        for a, b, scale in (terms[which] for terms in self.terms):
            # Scaling here, and not B, spares a frozen B its gradient.
            projected = projected + F.linear(F.linear(normed, a) * scale, b)
        return projected


def low_rank(names: str, *updates: Update, over: Tensor | None = None) -> list[Tuning]:
    """The tunings that add `updates` to two projections, such as "kv", or to `merge`'s weights."""
    blocks = enumerate(zip(*(update.parts() for update in updates), strict=True))
    return [LowRank(names, each, None if over is None else over[n]) for n, each in blocks]


@torch.no_grad()
def merge(vit: ViT, names: str, update: Update) -> Tensor:
    """W + ΔW, as each block's fused weight of q, k and v."""
    weights = torch.stack([block.attn.qkv.weight for block in vit.blocks[: len(update.a)]])
    for name, change in zip(names, update.dense().unbind(1), strict=True):
        weights.chunk(3, dim=1)["qkv".index(name)].add_(change)
    return weights


def merged(vit: ViT, names: str, update: Update) -> list[Tuning]:
    """`low_rank(names, update)` for inference."""
    return [*map(Merged, merge(vit, names, update))]
