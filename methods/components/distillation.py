"""Losses that hold a student to a teacher."""

import torch.nn.functional as F
from torch import Tensor


def kd_loss(student: Tensor, teacher: Tensor, temperature: float = 2) -> Tensor:
    """Cross-entropy against the teacher's softened probabilities, with no temperature² factor.

    Both are logits. The student's classes beyond the teacher's are left out.
    """
    targets = (teacher.detach() / temperature).softmax(dim=1)
    return F.cross_entropy(student[:, : teacher.shape[1]] / temperature, targets)
