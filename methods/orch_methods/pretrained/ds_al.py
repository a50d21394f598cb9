"""DS-AL: ridge regression on the frozen ViT, and a second one that fits what the first misses."""

from collections.abc import Sequence

from orch_methods.data.images import Images
from orch_methods.options import Count, NonNegative, Options, Positive
from orch_methods.parts.heads import linear
from orch_methods.parts.ridge import RandomFeatures, Ridge, shuffled_examples
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.task import Task

SLACK = 0.05  # one task's few images cannot tell tiny penalties apart, but all tasks' together can


class DSALOptions(Options):
    """None are published for a ViT. D and C are the authors' for a ResNet on CIFAR-100."""

    inference_only = frozenset({"compensation_ratio"})

    projection_dim: Count = 8192
    """D: the width of the buffer layer. Each stream's Gram matrix takes 8D² bytes."""
    gamma: Positive | None = None
    """The main stream's penalty. Unless set, each task chooses it on a fifth of its training
    images: the authors' 0.1 collapses when about D images have been seen."""
    compensation_gamma: Positive | None = None
    """The compensation stream's penalty, which is chosen likewise unless set."""
    compensation_ratio: NonNegative = 0.6
    """C: the weight of the compensation stream in a score."""

    def footnotes(self) -> list[str]:
        note = "DS-AL runs on the frozen ViT, for which it has no published settings."
        if self.gamma is None or self.compensation_gamma is None:
            note += " Its penalty is chosen on held-out training images, where the paper fixes it."
        return [note]


class DSAL(Learner[DSALOptions]):
    Options = DSALOptions
    readouts = ("ridge",)
    source = (
        "Zhuang et al., DS-AL: A Dual-Stream Analytic Learning for Exemplar-Free "
        "Class-Incremental Learning, AAAI 2024"
    )

    def __init__(self, variants: Sequence[DSALOptions], context: Context) -> None:
        super().__init__(variants, context)
        width, classes = self.options.projection_dim, sum(context.task_sizes)
        layer = linear(context.vit.width, width, context.random.torch("projection"), "pytorch")
        self.projection = RandomFeatures(layer.weight.detach().T)
        self.main, self.compensation = Ridge(width, classes, SLACK), Ridge(width, classes, SLACK)

    def learn(self, task: Task) -> None:
        """Solving from the sums gives the weights of the paper's recursive least squares."""
        features, targets = shuffled_examples(
            self.context.pretrained(task.images),
            task.labels,
            sum(self.context.task_sizes),
            task.random.torch("held out"),
        )
        z = self.projection(features)
        self.main.fit(z.relu(), targets, self.options.gamma)
        residue = targets - self.main(z.relu())
        residue[:, : task.classes.start] = 0  # previous label cleansing
        self.compensation.fit(z.tanh(), residue, self.options.compensation_gamma)

    def score(self, images: Images, options: DSALOptions) -> Scores:
        features = self.context.pretrained(images)
        z = self.projection(features)
        scores = self.main(z.relu()) + options.compensation_ratio * self.compensation(z.tanh())
        return Scores({"ridge": scores[:, : self.classes_seen].float()}, features=features)
