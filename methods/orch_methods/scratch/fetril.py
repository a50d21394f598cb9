"""FeTrIL: a frozen network, and SVMs that see old classes as shifted features of new ones."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.data.images import Images
from orch_methods.data.transforms.views import Augmentation
from orch_methods.families.frozen_after_first import FirstTaskOptions, FrozenAfterFirst
from orch_methods.options import Positive
from orch_methods.parts.geometry import cosines
from orch_methods.parts.heads import GrowingHead
from orch_methods.parts.svm import linear_svms
from orch_methods.training.learner import Context, Scores
from orch_methods.training.task import Task


class FeTrILOptions(FirstTaskOptions):
    """Task 1 follows PyCIL's recipe."""

    augmentation: Augmentation = "strong"
    svm_cost: Positive = 1.0
    """The SVMs' C: the weight of the squared hinge loss against the L2 penalty."""


def pseudo_features(
    features: Tensor, labels: Tensor, means: Tensor, new: range
) -> tuple[Tensor, Tensor]:
    """f(c_n) + μ(c_p) - μ(c_n) for each past class c_p, from the new class most like it."""
    nearest = new.start + cosines(means[: new.start], means[new]).argmax(dim=1)
    past, images = (labels == nearest[:, None]).nonzero(as_tuple=True)
    return features[images] + (means[: new.start] - means[nearest])[past], past


class FeTrIL(FrozenAfterFirst[FeTrILOptions]):
    Options = FeTrILOptions
    readouts = ("svm",)
    source = (
        "Petit et al., FeTrIL: Feature Translation for Exemplar-Free Class-Incremental Learning,"
        " WACV 2023"
    )

    def __init__(self, variants: Sequence[FeTrILOptions], context: Context) -> None:
        super().__init__(variants, context)
        self.svms = nn.Buffer(torch.zeros(len(self.means), self.backbone.width + 1))

    def first_head(self) -> GrowingHead:
        head = GrowingHead(self.backbone.width, self.context.task_sizes[:1], self.context.random)
        return head.to(self.means.device)

    def describe(self, task: Task, features: Tensor) -> None:
        pseudo, past = pseudo_features(features, task.labels, self.means, task.classes)
        units = F.normalize(torch.cat([pseudo, features]))
        labels, seen = torch.cat([past, task.labels]), task.classes.stop
        self.svms[:seen] = linear_svms(units, labels, seen, self.options.svm_cost)

    def score(self, images: Images, options: FeTrILOptions) -> Scores:
        features, svms = self.embed(images), self.svms[: self.classes_seen]
        margins = F.linear(F.normalize(features), svms[:, :-1], svms[:, -1])
        return Scores({"svm": margins}, features=features)
