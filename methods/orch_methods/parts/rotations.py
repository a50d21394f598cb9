"""Self-supervised label augmentation: each quarter-turn of a class is a class of its own."""

import torch
from torch import Tensor

TURNS = 4


def with_rotations(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each image in its four quarter-turns r, labelled 4y + r (Lee et al., 2020)."""
    turned = torch.stack([images.rot90(turns, (2, 3)) for turns in range(TURNS)], dim=1)
    joint = TURNS * labels[:, None] + torch.arange(TURNS, device=labels.device)
    return turned.flatten(0, 1), joint.flatten()
