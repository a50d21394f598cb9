"""How far old classes move in feature space while a network learns a task."""

import torch
from torch import Tensor

from orch_methods.parts.geometry import prototypes
from orch_methods.training.frozen import Frozen, Network
from orch_methods.training.memory import Memory
from orch_methods.training.task import Task


def exemplar_drift(
    memory: Memory, task: Task, classes: range, network: Network, old: Network
) -> Tensor:
    """For each of these old classes, the mean change in the features of its stored images."""
    (positions,) = torch.where(memory.labels >= classes.start)
    images = memory.joined(task).images.subset(positions.cpu().numpy())
    drifts = Frozen(network)(images) - Frozen(old)(images)
    return prototypes(drifts, memory.labels[positions], classes)
