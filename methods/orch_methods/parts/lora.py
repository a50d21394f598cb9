"""LoRA on a ViT's attention, through peft."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from orch_methods.backbones.vit import SplitQKV

PROJECTIONS = ("q", "k", "v")


class LoRA:
    """One live adapter, with separate factors for q, k and v in each of `blocks`.

    A method that keeps many adapters stores each as a vector (`read`) and swaps it in (`write`),
    so the network's structure stays the same from task to task.
    """

    def __init__(
        self, blocks: list[Any], rank: int, alpha: float, generator: torch.Generator
    ) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        self._attentions = [block.attn for block in blocks]
        self.parameters: list[nn.Parameter] = []
        for attention in self._attentions:
            if not isinstance(attention.qkv, SplitQKV):
                attention.qkv = SplitQKV(attention.qkv)
            config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=list(PROJECTIONS))
            inject_adapter_in_model(config, attention.qkv)
            for name in PROJECTIONS:
                layer = getattr(attention.qkv, name)
                a, b = layer.lora_A.default.weight, layer.lora_B.default.weight
                bound = a.shape[1] ** -0.5
                a.data.copy_(torch.empty(a.shape).uniform_(-bound, bound, generator=generator))
                self.parameters += [a, b]

    @torch.no_grad()
    def read(self) -> Tensor:
        return parameters_to_vector(self.parameters) if self.parameters else torch.empty(0)

    @torch.no_grad()
    def write(self, vector: Tensor) -> None:
        parts = vector.split([parameter.numel() for parameter in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))

    def merge(self) -> None:
        """Add the adapter to the float32 weights for good; the blocks are plain timm again."""
        for attention in self._attentions:
            for name in PROJECTIONS:
                layer = getattr(attention.qkv, name)
                layer.merge()
                setattr(attention.qkv, name, layer.get_base_layer())
            attention.qkv = attention.qkv.fused()
