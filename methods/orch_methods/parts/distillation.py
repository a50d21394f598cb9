"""Losses that hold a student to a teacher."""

import torch.nn.functional as F
from torch import Tensor

from orch_methods.options import NonNegative, Options, Positive


class KDOptions(Options):
    kd_weight: NonNegative = 1
    """The weight of the distillation from the previous network."""
    kd_temperature: Positive = 2
    """Student's and teacher's logits are divided by this."""


def kd_loss(student: Tensor, teacher: Tensor, temperature: float = 2) -> Tensor:
    """Cross-entropy against the teacher's softened probabilities, with no temperature² factor.

    Both are logits. The student's classes beyond the teacher's are left out.
    """
    targets = (teacher.detach() / temperature).softmax(dim=1)
    return F.cross_entropy(student[:, : teacher.shape[1]] / temperature, targets)
