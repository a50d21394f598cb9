"""SimpleCIL: class means under the frozen ViT. It trains nothing."""

from collections.abc import Sequence

import torch
from torch import nn

from orch_methods.data.images import Images
from orch_methods.options import Options as NoOptions
from orch_methods.parts.geometry import cosines, prototypes
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.task import Task


class SimpleCIL(Learner[NoOptions]):
    Options = NoOptions
    readouts = ("prototype",)
    source = "Zhou et al., Revisiting Class-Incremental Learning with Pre-Trained Models, IJCV 2025"

    def __init__(self, variants: Sequence[NoOptions], context: Context) -> None:
        super().__init__(variants, context)
        self.prototypes = nn.Buffer(torch.zeros(sum(context.task_sizes), context.backbone.width))

    def learn(self, task: Task) -> None:
        features = self.context.pretrained(task.images)
        self.prototypes[list(task.classes)] = prototypes(features, task.labels, task.classes)

    def score(self, images: Images, options: NoOptions) -> Scores:
        features = self.context.pretrained(images)
        return Scores(
            {"prototype": cosines(features, self.prototypes[: self.classes_seen])},
            features=features,
        )
