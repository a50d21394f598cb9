"""One of timm's blocks, run with a change to its attention. The block itself stays as it is."""

from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.linear import linear


class Projection(NamedTuple):
    """The third of a fused `qkv` that gives q, k or v."""

    weight: Tensor
    bias: Tensor | None

    def __call__(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Tuning:
    """The three places where a method can change a block's attention. This one changes none."""

    def project(self, name: str, layer: Projection, normed: Tensor) -> Tensor:
        """q, k or v, by `name`: images x tokens x width."""
        return layer(normed)

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Each is images x heads x tokens x the width of a head."""
        return F.scaled_dot_product_attention(q, k, v)

    def beside(self, normed: Tensor, attended: Tensor) -> Tensor:
        """The attention's output, given its input."""
        return attended


def projections(block: Any) -> dict[str, Any]:
    """A block's q, k and v by name, whether they are fused or split."""
    qkv = block.attn.qkv
    if not isinstance(qkv, nn.Linear):
        return {"q": qkv.q, "k": qkv.k, "v": qkv.v}
    biases = (None,) * 3 if qkv.bias is None else qkv.bias.chunk(3)
    return dict(zip("qkv", map(Projection, qkv.weight.chunk(3), biases), strict=True))


def tuned_block(block: Any, x: Tensor, tuning: Tuning, outputs: int | None = None) -> Tensor:
    """`block(x)[:, :outputs]`. The other tokens supply keys and values, and need nothing else."""
    attention, layers = block.attn, projections(block)
    normed = block.norm1(x)
    q, k, v = (
        tuning.project(name, layers[name], inputs)
        .unflatten(2, (attention.num_heads, -1))
        .transpose(1, 2)
        for name, inputs in (("q", normed[:, :outputs]), ("k", normed), ("v", normed))
    )
    pooled = tuning.attend(attention.q_norm(q), attention.k_norm(k), v)
    attended = attention.proj(attention.norm(pooled.transpose(1, 2).flatten(2)))
    x = x[:, :outputs] + block.ls1(tuning.beside(normed[:, :outputs], attended))
    output: Tensor = x + block.ls2(block.mlp(block.norm2(x)))
    return output
