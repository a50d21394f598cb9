"""Training within the subspace that a task's tokens span."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from orch_methods.backbones.tuning import Tuning
from orch_methods.backbones.vit import ViT
from orch_methods.parts.low_rank import Factors


@torch.no_grad()
def second_moments(vit: ViT, tunings: Sequence[Tuning], batches: Iterable[Tensor]) -> Tensor:
    """Σ xxᵀ over all tokens x that each block's attention reads: blocks x width x width."""
    moments: Tensor = vit.model.cls_token.new_zeros(len(vit.blocks), vit.width, vit.width)
    for images in batches:
        x = vit.tokens(images, stop=0)
        for block, tuning, moment in zip(vit.blocks, tunings, moments, strict=True):
            normed = block.norm1(x).flatten(0, 1)
            moment.addmm_(normed.T, normed)
            if block is not vit.blocks[-1]:
                with vit.autocast(x):
                    x = block(x, tuning=tuning)
    return moments


def principal_projector(moments: Tensor, energy: float) -> Tensor:
    """UUᵀ/√k, for the fewest top eigenvectors U that hold `energy` of the eigenvalues' sum."""
    values, vectors = torch.linalg.eigh(moments.double())  # smallest first
    kept = values.cumsum(dim=-1) > (1 - energy) * values.sum(dim=-1, keepdim=True)
    weights = kept / kept.sum(dim=-1, keepdim=True).double().sqrt()
    projector: Tensor = (vectors * weights[:, None]) @ vectors.mT
    return projector.float()


@torch.no_grad()
def projected_step(lora: Factors, projector: Tensor, optimizer: Optimizer) -> None:
    """The optimiser's own step, with ΔA ← ΔA Π and ΔB ← Π ΔB."""
    a, b = lora.a.clone(), lora.b.clone()
    optimizer.step()
    lora.a.copy_(a + torch.einsum("bprw,bwv->bprv", lora.a - a, projector))
    lora.b.copy_(b + torch.einsum("bvw,bpwr->bpvr", projector, lora.b - b))
