"""A few parameters that tune a frozen ViT: MLP adapters, scale-and-shift, or deep prompts."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.tuning import Tuner, Tuning
from orch_methods.backbones.vit import ViT
from orch_methods.parts.heads import linear


class Adapter(nn.Module, Tuning):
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

    def feed_forward(self, block: Any, x: Tensor) -> Tensor:
        """It reads the stream before the MLP's LayerNorm, and adds to the MLP's scaled output."""
        hidden = F.dropout(self.down(x).relu(), self.dropout, self.training)
        update: Tensor = self.scale * self.up(hidden)
        return super().feed_forward(block, x) + update


class Adapters(Tuner):
    """An adapter beside the MLP of every block."""

    def __init__(
        self, vit: ViT, bottleneck: int, scale: float, dropout: float, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.adapters: Any = nn.ModuleList(
            Adapter(vit.width, bottleneck, scale, dropout, generator) for _ in vit.blocks
        )

    def tunings(self) -> list[Tuning]:
        return list(self.adapters)


@dataclass
class Modulated(Tuning):
    """One block under SSF. `sites` has a scale and a shift for each layer."""

    sites: dict[str, tuple[Tensor, Tensor]]

    def modulate(self, site: str, x: Tensor) -> Tensor:
        scale, shift = self.sites[site]
        return torch.addcmul(shift, x, scale)

    def enter(self, patches: Tensor) -> Tensor:
        return self.modulate("patches", patches)

    def normalise(self, norm: nn.Module, x: Tensor) -> Tensor:
        return self.modulate("norm1", norm(x))

    def project(self, name: str, projected: Tensor, normed: Tensor) -> Tensor:
        return self.modulate(name, projected)

    def beside(self, normed: Tensor, attended: Tensor) -> Tensor:
        return self.modulate("proj", attended)

    def feed_forward(self, block: Any, x: Tensor) -> Tensor:
        with ExitStack() as hooks:  # MLPs differ in how they join their layers
            for site, layer in _second_half(block).items():
                hooks.enter_context(layer.register_forward_hook(partial(self._hook, site)))
            return super().feed_forward(block, x)

    def leave(self, tokens: Tensor) -> Tensor:
        return self.modulate("norm", tokens)

    def _hook(self, site: str, layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        return self.modulate(site, output)


def _second_half(block: Any) -> dict[str, Any]:
    layers = block.mlp.named_children()
    return {"norm2": block.norm2} | {name: it for name, it in layers if isinstance(it, nn.Linear)}


class ScaleAndShift(Tuner):
    """SSF: scale * x + shift after each linear layer and LayerNorm (Lian et al., 2022)."""

    def __init__(self, vit: ViT, generator: torch.Generator) -> None:
        super().__init__()
        self.widths = [
            dict.fromkeys(["norm1", *"qkv", "proj"], vit.width)
            | {site: len(layer.weight) for site, layer in _second_half(block).items()}
            for block in vit.blocks
        ]
        self.widths[0] = {"patches": vit.width} | self.widths[0]
        self.widths[-1]["norm"] = vit.width
        widths = [width for block in self.widths for width in block.values()]
        self.scales, self.shifts = (
            nn.ParameterList(torch.normal(mean, 0.02, (n,), generator=generator) for n in widths)
            for mean in (1.0, 0.0)
        )

    def tunings(self) -> list[Tuning]:
        pairs = zip(self.scales, self.shifts, strict=True)
        return [Modulated({site: next(pairs) for site in block}) for block in self.widths]


@dataclass
class Appended(Tuning):
    """No later block reads a prompt's own output, so it need not pass the MLP."""

    prompts: Tensor

    def normalise(self, norm: nn.Module, x: Tensor) -> Tensor:
        return super().normalise(norm, torch.cat([x, self.prompts.expand(len(x), -1, -1)], dim=1))


class DeepPrompts(Tuner):
    """VPT-deep: each block attends to tokens of its own, which start as 0 (Jia et al., 2022)."""

    def __init__(self, vit: ViT, tokens: int) -> None:
        super().__init__()
        self.prompts = nn.Parameter(torch.zeros(len(vit.blocks), tokens, vit.width))

    def tunings(self) -> list[Tuning]:
        return [*map(Appended, self.prompts)]
