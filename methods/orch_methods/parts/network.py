"""A backbone that trains as a whole, under a growing head."""

from typing import Any

from torch import Tensor, nn

from orch_methods.data.images import Images
from orch_methods.parts.heads import GrowingHead
from orch_methods.training.frozen import Frozen
from orch_methods.training.learner import Context, Scores
from orch_methods.training.stage import ScratchOptions, SGDOptions

# SEED's first-task recipe, so that the baselines train as the methods that they are set against.
FROM_SCRATCH: dict[str, Any] = {
    "epochs": 200,
    "lr": 0.05,
    "schedule": "steps",
    "weight_decay": 5e-4,
    "clip": 1,
    "augmentation": "strong",
}


class NetworkOptions(ScratchOptions, SGDOptions):
    recipes = {"resnet": FROM_SCRATCH}


class Network(nn.Module):
    def __init__(self, context: Context, head: GrowingHead | None = None) -> None:
        super().__init__()
        self.backbone = context.backbone.requires_grad_(True)
        self.head = head or GrowingHead(self.backbone.width, context.task_sizes, context.random)

    def forward(self, images: Tensor, tasks: int) -> Tensor:
        """The logits of the first `tasks` tasks."""
        logits: Tensor = self.head(self.backbone(images), tasks)
        return logits

    def trainable(self, tasks: int, first: int = 0) -> list[nn.Parameter]:
        """The backbone's parameters, and the head's for tasks `first` to `tasks - 1`."""
        return [*self.backbone.parameters(), *self.head.trainable(tasks, first)]

    def scores(self, images: Images, tasks: int, readout: str = "linear") -> Scores:
        features = Frozen(self.backbone)(images)
        return Scores({readout: self.head(features, tasks)}, features=features)
