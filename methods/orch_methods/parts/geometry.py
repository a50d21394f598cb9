"""Classifiers on the unit sphere."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def cosines(features: Tensor, directions: Tensor) -> Tensor:
    """The cosine of each row of `features` with each row of `directions`."""
    return F.normalize(features, dim=1) @ F.normalize(directions, dim=1).T


def prototypes(features: Tensor, labels: Tensor, classes: range) -> Tensor:
    """The mean raw feature of each class, one a row."""
    return torch.stack([features[labels == label].mean(dim=0) for label in classes])


def simplex_etf(classes: int, width: int, generator: torch.Generator) -> Tensor:
    """Unit anchors, one a row, with pairwise cosine -1/(classes-1) (GOD, Eq. 10)."""
    basis, _ = torch.linalg.qr(torch.randn(width, classes, generator=generator))
    return F.normalize((basis - basis.mean(dim=1, keepdim=True)).T)


def arcface_loss(cosine: Tensor, labels: Tensor, margin: float, scale: float) -> Tensor:
    """Cross-entropy with `margin` radians added to the true class's angle (Deng et al., 2019)."""
    target = cosine.gather(1, labels[:, None])
    sine = (1 - target**2).clamp(min=1e-12).sqrt()  # the floor keeps the gradient finite at ±1
    widened = torch.where(
        target > math.cos(math.pi - margin),
        target * math.cos(margin) - sine * math.sin(margin),
        target - margin * math.sin(margin),  # past π, the cosine would rise again
    )
    return F.cross_entropy(scale * cosine.scatter(1, labels[:, None], widened), labels)
