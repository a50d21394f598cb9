"""timm's block, which can also run under a `Tuning`, and for its first tokens only.

Importing this imports timm.
"""

from collections.abc import Iterator
from typing import Any

from timm.models.vision_transformer import Attention, Block
from torch import Tensor

from orch_methods.backbones.linear import Linear, linear
from orch_methods.backbones.meddling import is_watched
from orch_methods.backbones.tuning import Tuning


class TunableAttention(Attention):  # type: ignore[misc]
    def forward(
        self,
        x: Tensor,
        *masks: Any,
        tuning: Tuning | None = None,
        outputs: int | None = None,
        **named: Any,
    ) -> Any:
        if tuning is None:
            return super().forward(x, *masks, **named)
        queries = x if outputs is None else x[:, :outputs]
        q, k, v = (
            tuning.project(name, projected, inputs)
            .unflatten(2, (self.num_heads, -1))
            .transpose(1, 2)
            for name, inputs, projected in zip(
                "qkv", (queries, x, x), self._projections(queries, x, tuning), strict=True
            )
        )
        pooled = tuning.attend(self.q_norm(q), self.k_norm(k), v).transpose(1, 2).flatten(2)
        return tuning.beside(queries, self.proj_drop(self.proj(self.norm(pooled))))

    def _projections(self, queries: Tensor, x: Tensor, tuning: Tuning) -> Iterator[Tensor]:
        layer = self.qkv
        if type(layer) is not Linear or is_watched(layer):
            fused = layer(x)
            if tuning.qkv is not None:
                fused = fused + linear(x, tuning.qkv - layer.weight, None)
            yield from fused.chunk(3, dim=2)
            return
        weight = layer.weight if tuning.qkv is None else tuning.qkv
        if queries is x and type(tuning).project is Tuning.project:
            yield from linear(x, weight, layer.bias).chunk(3, dim=2)
        else:  # apart, so that no gradient has to be joined up again
            biases = (None,) * 3 if layer.bias is None else layer.bias.chunk(3)
            yield from map(linear, (queries, x, x), weight.chunk(3), biases)


class TunableBlock(Block):  # type: ignore[misc]
    def forward(
        self,
        x: Tensor,
        *masks: Any,
        tuning: Tuning | None = None,
        outputs: int | None = None,
        **named: Any,
    ) -> Any:
        """With `outputs`, the later tokens supply keys and values, and are then dropped."""
        if tuning is None:
            return super().forward(x, *masks, **named)
        attended = self.attn(tuning.normalise(self.norm1, x), tuning=tuning, outputs=outputs)
        x = x if outputs is None else x[:, :outputs]
        x = x + self.drop_path1(self.ls1(attended[:, : x.shape[1]]))
        return x + self.drop_path2(tuning.feed_forward(self, x))


def make_tunable(block: Any) -> None:
    block.__class__, block.attn.__class__ = TunableBlock, TunableAttention
