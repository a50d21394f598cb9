"""LoRA on a ViT's attention, through peft."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from orch_methods.backbones.tuning import Merged, Tuner, Tuning


class _Projected(nn.Module):
    """Stands in for the layer under an adapter: the block has computed that already."""

    def forward(self, normed: Tensor, projected: Tensor) -> Tensor:
        return projected


class _BlockLoRA(nn.Module, Tuning):
    def __init__(self, width: int, rank: int, alpha: float, generator: torch.Generator) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        super().__init__()
        layers: Any = nn.ModuleDict({name: nn.Linear(width, width) for name in "qkv"})
        config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=[*"qkv"])
        self.layers = inject_adapter_in_model(config, layers)
        for layer in self.layers.values():
            layer.base_layer = _Projected()
            layer.lora_A.default.weight.data.uniform_(
                -(width**-0.5), width**-0.5, generator=generator
            )

    def project(self, name: str, projected: Tensor, normed: Tensor) -> Tensor:
        adapted: Tensor = self.layers[name](normed, projected)
        return adapted

    def change(self) -> Tensor:
        return torch.cat([layer.get_delta_weight("default") for layer in self.layers.values()])


class LoRA(Tuner):
    """One live adapter, with separate factors for q, k and v in each of `blocks`.

    A method that keeps many adapters stores each as a vector (`read`) and swaps it in (`write`),
    so the network's structure stays the same from task to task.
    """

    def __init__(
        self, blocks: int, width: int, rank: int, alpha: float, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.each: Any = nn.ModuleList(
            _BlockLoRA(width, rank, alpha, generator) for _ in range(blocks)
        )
        self.factors = list(self.parameters())

    def tunings(self) -> list[Tuning]:
        return list(self.each)

    @torch.no_grad()
    def merged(self, blocks: list[Any]) -> list[Tuning]:
        """The adapter as it is now, added to the float32 weights of `blocks`."""
        pairs = zip(blocks, self.each, strict=True)
        return [Merged(block.attn.qkv.weight + lora.change()) for block, lora in pairs]

    @torch.no_grad()
    def read(self) -> Tensor:
        return parameters_to_vector(self.factors)

    @torch.no_grad()
    def write(self, vector: Tensor) -> None:
        parts = vector.split([factor.numel() for factor in self.factors])
        for factor, part in zip(self.factors, parts, strict=True):
            factor.copy_(part.view_as(factor))
