"""What L2P, DualPrompt and CODA-Prompt share: a frozen ViT's query chooses an image's prompts."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.data.images import Images
from orch_methods.data.transfer import to_device
from orch_methods.options import Count, NonNegative
from orch_methods.parts.heads import GrowingHead, Start
from orch_methods.training.frozen import Frozen
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.loop import train
from orch_methods.training.stage import AdamOptions, Stage
from orch_methods.training.task import Task


class KeyOptions(AdamOptions):
    """For prompts that are picked by their keys."""

    inference_only = frozenset({"test_vote"})

    epochs: Count = 5
    key_weight: NonNegative = 0.1
    """λ: the weight of the loss that draws the chosen keys to the query. Adam ignores the
    scale of a gradient, so without `clip` all values above 0 train nearly alike."""
    clip: NonNegative = 0
    """The largest norm of the gradient, or 0 for no limit. The authors' code uses 1."""
    test_vote: bool = False
    """Give a whole test batch its most chosen prompts, as released. This leaks the task."""

    def stage(self, task: Task) -> Stage:
        return super().stage(task)._replace(clip=self.clip)

    def footnotes(self) -> list[str]:
        leak = "Test batches, each from one task, vote on their prompts, which leaks the task."
        return [*super().footnotes(), leak] if self.test_vote else super().footnotes()

    def test_choice(self, similarity: Tensor, top_k: int) -> Tensor:
        """The keys for each of one task's test images."""
        if not self.test_vote:
            return similarity.topk(top_k).indices
        return torch.cat([vote(batch, top_k) for batch in similarity.split(self.batch_size)])


def vote(similarity: Tensor, top_k: int) -> Tensor:
    """For every image, the keys most often among the batch's `top_k`. Ties go to the first."""
    counts = torch.zeros_like(similarity).scatter(1, similarity.topk(top_k).indices, 1).sum(dim=0)
    return counts.argsort(descending=True, stable=True)[:top_k].expand(len(similarity), -1)


def uniform_parameter(*shape: int, generator: torch.Generator) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1, generator=generator))


class Prompted[OptionsT: AdamOptions](Learner[OptionsT]):
    """`tokens` are the input of block 0, and `query` is the unprompted ViT's class token."""

    readouts = ("linear",)
    head_start: ClassVar[Start] = "truncated_normal"

    def __init__(self, variants: Sequence[OptionsT], context: Context) -> None:
        super().__init__(variants, context)
        width = context.vit.width
        self.head = GrowingHead(width, context.task_sizes, context.random, self.head_start)

    @abstractmethod
    def features(self, tokens: Tensor, choice: Tensor) -> Tensor:
        """Under the prompts that each image's row of `choice` stands for."""

    @abstractmethod
    def choose(self, query: Tensor, options: OptionsT) -> Tensor:
        """The choice for each test image."""

    @abstractmethod
    def training_pass(self, task: int, tokens: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and what is added to the cross-entropy."""

    def embed(self, images: Tensor) -> Tensor:
        """Each image's query, then its tokens: both passes start from one patch embedding."""
        tokens = self.context.vit.tokens(images, stop=0)
        return torch.cat([self.context.vit.features(tokens, start=0)[:, None], tokens], dim=1)

    def fit(self, task: Task, prompts: list[nn.Parameter]) -> None:
        t = task.index

        def loss(embedded: Tensor, labels: Tensor) -> Tensor:
            features, penalty = self.training_pass(t, embedded[:, 1:], embedded[:, 0])
            logits = self.head(features, t + 1, t)
            return F.cross_entropy(logits, labels - task.classes.start) + penalty

        parameters = [*prompts, *self.head.trainable(t + 1, t)]
        train(task, self.options.stage(task), parameters, loss, through=Frozen(self.embed))

    def score(self, images: Images, options: OptionsT) -> Scores:
        choice = self.choose(self.context.pretrained(images), options)
        parts = []
        for positions in images.batches():
            tokens = self.context.vit.tokens(images.plain(positions), stop=0)
            parts.append(self.features(tokens, choice[to_device(positions, images.device)]))
        features = torch.cat(parts)
        return Scores({"linear": self.head(features, self.tasks_done)}, features=features)
