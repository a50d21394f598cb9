"""The only way for an old training image to reach a learner."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from orch_methods.training.task import Task


class Memory(nn.Module):
    """Stored training images. After each task, the protocol counts them against the budget."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.long))
        self.labels: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.long))

    def __len__(self) -> int:
        return len(self.labels)

    def joined(self, task: Task) -> Task:
        """The task with the stored images, in their stored order, in front of its own."""
        rows = np.concatenate([self._rows.cpu().numpy(), task.images.rows])
        labels = torch.cat([self.labels, task.labels])
        return replace(task, images=replace(task.images, rows=rows), labels=labels)

    def keep(self, task: Task, positions: Tensor) -> None:
        """Store these images of a task, usually a joined one, and forget all others."""
        self._rows = torch.from_numpy(task.images.rows).to(positions.device)[positions]
        self.labels = task.labels[positions]

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name, buffer in self.named_buffers():
            buffer.resize_(len(state[prefix + name]))
        super()._load_from_state_dict(state, prefix, *rest)
