"""A few parameters that tune a frozen ViT: MLP adapters, scale-and-shift, or deep prompts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from orch_methods.backbones.vit import SplitQKV, ViT
from orch_methods.parts.heads import linear


class AddOn(nn.Module, ABC):
    """It holds only its own parameters, and hooks them into the ViT for one pass at a time.

    Between passes the ViT is the pre-trained one, as the shared feature cache needs it to be.
    """

    def forward(self, vit: ViT, images: Tensor) -> Tensor:
        with ExitStack() as stack:
            for hook in self.hooks(vit):
                stack.enter_context(hook)
            features: Tensor = vit(images)
        return features

    @abstractmethod
    def hooks(self, vit: ViT) -> Iterator[RemovableHandle]: ...


class Adapter(nn.Module):
    """scale * Up(Dropout(ReLU(Down u))), which starts as 0 (AdaptFormer; Chen et al., 2022)."""

    def __init__(
        self, width: int, bottleneck: int, scale: float, dropout: float, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.scale, self.dropout = scale, dropout
        self.down = linear(width, bottleneck, generator, "pytorch")
        self.up = nn.Linear(bottleneck, width)
        for parameter in (self.down.bias, self.up.weight, self.up.bias):
            nn.init.zeros_(parameter)

    def forward(self, u: Tensor) -> Tensor:
        update: Tensor = self.up(F.dropout(self.down(u).relu(), self.dropout, self.training))
        return self.scale * update

    def beside_mlp(self, block: Any) -> Iterator[RemovableHandle]:
        """Read the stream before the MLP's LayerNorm, and add to the MLP's scaled output."""
        updates: list[Tensor] = []
        yield block.norm2.register_forward_pre_hook(lambda _, u: updates.append(self(*u)))
        yield block.ls2.register_forward_hook(lambda _, __, output: output + updates.pop())


class Adapters(AddOn):
    """An adapter beside the MLP of every block."""

    def __init__(
        self, vit: ViT, bottleneck: int, scale: float, dropout: float, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.adapters: Any = nn.ModuleList(
            Adapter(vit.width, bottleneck, scale, dropout, generator) for _ in vit.blocks
        )

    def hooks(self, vit: ViT) -> Iterator[RemovableHandle]:
        for adapter, block in zip(self.adapters, vit.blocks, strict=True):
            yield from adapter.beside_mlp(block)


class ScaleAndShift(AddOn):
    """SSF: scale * x + shift after each linear layer and LayerNorm (Lian et al., 2022)."""

    def __init__(self, vit: ViT, generator: torch.Generator) -> None:
        super().__init__()
        widths = [width for _, width in self.sites(vit)]
        self.scales, self.shifts = (
            nn.ParameterList(torch.normal(mean, 0.02, (n,), generator=generator) for n in widths)
            for mean in (1.0, 0.0)
        )

    @staticmethod
    def sites(vit: ViT) -> Iterator[tuple[nn.Module, int]]:
        """The layers, with the width of their outputs."""
        yield vit.model.patch_embed, vit.width
        for block in vit.blocks:
            qkv, mlp = block.attn.qkv, block.mlp
            projections = qkv.children() if isinstance(qkv, SplitQKV) else [qkv]
            linears = [layer for layer in mlp.children() if isinstance(layer, nn.Linear)]
            for layer in (block.norm1, *projections, block.attn.proj, block.norm2, *linears):
                yield layer, len(layer.weight)
        yield vit.model.norm, vit.width

    def hooks(self, vit: ViT) -> Iterator[RemovableHandle]:
        for (layer, _), scale, shift in zip(self.sites(vit), self.scales, self.shifts, strict=True):
            yield layer.register_forward_hook(partial(self._modulate, scale, shift))

    @staticmethod
    def _modulate(scale: Tensor, shift: Tensor, layer: nn.Module, _: Any, output: Tensor) -> Tensor:
        return torch.addcmul(shift, output, scale)


class DeepPrompts(AddOn):
    """VPT-deep: each block attends to tokens of its own, which start as 0 (Jia et al., 2022)."""

    def __init__(self, vit: ViT, tokens: int) -> None:
        super().__init__()
        self.prompts = nn.Parameter(torch.zeros(len(vit.blocks), tokens, vit.width))

    def hooks(self, vit: ViT) -> Iterator[RemovableHandle]:
        # No later block reads a prompt's own output, so it need not pass the MLP.
        tokens = self.prompts.shape[1]
        for prompt, block in zip(self.prompts, vit.blocks, strict=True):
            yield block.norm1.register_forward_pre_hook(partial(self._append, prompt))
            yield block.attn.register_forward_hook(lambda _, __, output: output[:, :-tokens])

    @staticmethod
    def _append(prompt: Tensor, layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (x,) = inputs
        return torch.cat([x, prompt.expand(len(x), -1, -1)], dim=1)
