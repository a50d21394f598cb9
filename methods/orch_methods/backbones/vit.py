"""A timm ViT that can stop and restart between blocks, and gives its class token."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from orch_methods.backbones import weights
from orch_methods.backbones.backbone import Backbone, Shape
from orch_methods.backbones.linear import Linear, replace_linears
from orch_methods.backbones.tuning import Tuning, tuned_block
from orch_methods.errors import InputError


class SplitQKV(nn.Module):
    """timm's fused `qkv` as three layers, which can be adapted or evaluated apart."""

    def __init__(self, fused: nn.Linear) -> None:
        super().__init__()
        biases = (None,) * 3 if fused.bias is None else fused.bias.chunk(3)
        self.q, self.k, self.v = map(Linear, fused.weight.chunk(3), biases)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.q(x), self.k(x), self.v(x)], dim=-1)

    def fused(self) -> nn.Linear:
        parts = self.q, self.k, self.v
        bias = None if self.q.bias is None else torch.cat([part.bias for part in parts])
        return Linear(torch.cat([part.weight for part in parts]), bias)


class ViT(Backbone):
    """Frozen until a method says otherwise."""

    def __init__(self, name: str, image_size: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.model = timm_model(name, image_size).requires_grad_(False).eval()
        replace_linears(self.model)
        self.width, self.dtype = self.model.embed_dim, dtype
        last = self.blocks[-1].attn
        last.qkv = SplitQKV(last.qkv)

    @property
    def blocks(self) -> list[Any]:
        return list(self.model.blocks)

    def forward(self, images: Tensor) -> Tensor:
        """The class token after the final LayerNorm. Pixels are in [0, 1], not normalised."""
        return self.features(self.tokens(images, stop=0), start=0)

    def tokens(self, images: Tensor, stop: int) -> Tensor:
        """The input of block `stop`."""
        with self.autocast(images):
            x: Tensor = self.model.norm_pre(self.model._pos_embed(self.model.patch_embed(images)))
            for block in self.blocks[:stop]:
                x = block(x)
        return x.float()

    def features(self, x: Tensor, start: int) -> Tensor:
        """The rest of the network, from the input of block `start`."""
        with self.autocast(x):
            for block in self.blocks[start:-1]:
                x = block(x)
            token: Tensor = self.model.norm(_class_token(self.blocks[-1], x))
        return token[:, 0].float()

    def tuned(self, x: Tensor, tunings: Sequence[Tuning] = (), outputs: int = 1) -> Tensor:
        """From block 0's input, with a tuning for each of the first blocks: the mean of the first
        `outputs` tokens after the final LayerNorm."""
        *blocks, last = self.blocks
        with self.autocast(x):
            for number, block in enumerate(blocks):
                x = tuned_block(block, x, tunings[number]) if number < len(tunings) else block(x)
            tuning = tunings[-1] if len(tunings) > len(blocks) else Tuning()
            tokens: Tensor = self.model.norm(tuned_block(last, x, tuning, outputs))
        return tokens.float().mean(dim=1)

    def tuned_features(self, images: Tensor, tunings: Sequence[Tuning]) -> Tensor:
        return self.tuned(self.tokens(images, stop=0), tunings)

    def with_prompts(self, x: Tensor, prompts: Tensor) -> Tensor:
        """Block 0's input, led by `prompts`. Each gets the class token's position, if any."""
        if self.model.pos_embed is not None and not self.model.no_embed_class:
            prompts = prompts + self.model.pos_embed[:, :1]
        return torch.cat([self.model.norm_pre(prompts), x], dim=1)


def vit_shape(name: str, image_size: int) -> Shape:
    """Check that `name` is a ViT that can take this image size, without loading any weights."""
    import timm
    from timm.models.vision_transformer import Attention, Block, VisionTransformer

    weights.check_name(name)
    with torch.device("meta"):
        model: Any = timm.create_model(name.partition(".")[0], num_classes=0)
    if not (
        type(model) is VisionTransformer
        and model.global_pool == "token"
        and hasattr(model.patch_embed, "patch_size")
        and type(last := model.blocks[-1]) is Block
        and type(last.attn) is Attention
        and getattr(last.attn, "gate", None) is None
    ):
        raise InputError(f"{name} is not a plain ViT with a class token", key="backbone")
    patch = model.patch_embed.patch_size[0]
    if image_size % patch:
        raise InputError(f"{image_size} is no multiple of the patch size, {patch}", "image_size")
    return Shape(model.embed_dim, len(model.blocks))


def check_depth(blocks: int, backbone: Shape, key: str) -> None:
    if blocks > backbone.depth:
        message = f"{blocks} blocks are to be tuned, and the backbone has {backbone.depth}"
        raise InputError(f"{message}; lower {key}", key)


def timm_model(name: str, image_size: int) -> Any:
    """timm's own model, with its weights and no classifier."""
    import timm

    if weights.is_untrained(name):
        torch.manual_seed(0)
        architecture = name.partition(".")[0]
        model: Any = timm.create_model(
            architecture, num_classes=0, img_size=image_size, weight_init="moco"
        )
        # Wide weights and centred pixels: else every image gets nearly the same feature.
        stem = model.patch_embed.proj
        stem.bias = nn.Parameter(-stem.weight.detach().sum(dim=(1, 2, 3)) / 2)
        return model
    # Naming the file makes sure that the weights we hash are the weights we load.
    file = {"file": str(weights.fetch(name)), "custom_load": False}
    return timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay=file, num_classes=0, img_size=image_size
    )


def _class_token(block: Any, x: Tensor) -> Tensor:
    return tuned_block(block, x, Tuning(), outputs=1)
