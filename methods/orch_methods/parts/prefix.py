"""Prefix tuning: learned rows that join a block's keys and values."""

import torch
from torch import Tensor

from orch_methods.backbones.tuning import Tuning


class Prefix(Tuning):
    """`rows` is 2 x length x width, keys then values; or one such for each image."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = dict(zip("kv", rows.unbind(-3), strict=True))

    def project(self, name: str, projected: Tensor, normed: Tensor) -> Tensor:
        if name == "q":
            return projected
        rows = self.rows[name].to(projected.dtype).expand(len(normed), -1, -1)
        return torch.cat([rows, projected], dim=1)


class CompensatedPrefix(Prefix):
    """LAE's: the prefix's attention weights are scaled to sum to 1, and the tokens' are kept."""

    def weights(self, q: Tensor, k: Tensor) -> Tensor:
        weights: Tensor = (q @ k.mT * q.shape[-1] ** -0.5).float().softmax(dim=-1)
        prefix, tokens = weights.tensor_split([self.rows["k"].shape[-2]], dim=-1)
        return torch.cat([prefix / prefix.sum(-1, keepdim=True).clamp(min=1e-12), tokens], dim=-1)

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return self.weights(q, k) @ v
