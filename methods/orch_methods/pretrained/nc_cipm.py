"""NC-CIPM: adapt the ViT on task 1, then compress each class onto one vertex of a simplex.

An interpretation: no code is released, and the paper leaves gaps. "Ours" marks what fills one.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from orch_methods.backbones.backbone import Shape
from orch_methods.data.images import Images
from orch_methods.data.transfer import to_device
from orch_methods.errors import InputError
from orch_methods.options import Count, Integer, NonNegative, Positive, Real
from orch_methods.parts.adaptation import AdaptedViT, AdapterOptions
from orch_methods.parts.gaussians import cholesky, class_statistics
from orch_methods.parts.geometry import simplex_etf
from orch_methods.parts.heads import linear
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.loop import minimise
from orch_methods.training.stage import Stage
from orch_methods.training.task import Task


class NCCIPMOptions(AdapterOptions):
    """The paper's variant CM. The adapters' shape, the schedule and weight decay are APER's."""

    epochs: Count = 100
    """Passes of the compressor over each task's real and replayed features, with Adam."""
    adapter_epochs: Count | None = None
    """Passes of the adapters over task 1's images, with SGD. Unless set, 35% of epochs."""
    batch_size: Integer = Field(256, ge=2)
    """Images or features in a step. BatchNorm needs two."""
    replayed: Count = 256
    """The features drawn for each old class, once a task."""
    ce_weight: NonNegative = 10.0
    """The weight of the cross-entropy beside the compression loss."""
    hidden_dim: Count = 2048
    """The compressor's hidden width. Ours."""
    output_dim: Count = 768
    """d: the width of the compressor's output and of the simplex. Ours."""
    power: Real = Field(4.0, ge=1)
    """a: the exponent in the compression loss. Ours."""
    temperature: Positive = 1.0
    """Scores are divided by this in the cross-entropy. Ours."""
    mixup: NonNegative = 1.0
    """Mixup's share is drawn from Beta(mixup, mixup); 0 turns it off. Ours."""
    covariance_ridge: NonNegative = 1e-4
    """Added to the diagonal of each class's covariance, which may be singular. Ours."""

    def stage(self, task: Task) -> Stage:
        epochs = self.adapter_epochs or math.ceil(35 * self.epochs / 100)
        return super().stage(task)._replace(epochs=epochs)

    def compressor_stage(self) -> Stage:
        stage = Stage(self.epochs, self.batch_size, self.lr, self.schedule, optimizer="adam")
        return stage._replace(drop_last=True)  # BatchNorm cannot take a last batch of one

    def footnotes(self) -> list[str]:
        return [
            "NC-CIPM is our interpretation of the paper's variant CM: no code is released, and "
            "the paper leaves out the compressor's shape and several hyperparameters."
        ]


def compression_loss(outputs: Tensor, anchors: Tensor, power: float) -> Tensor:
    """log Σ|P(z) - e_y|^a, summed within an example and averaged over the batch."""
    total = (outputs - anchors).abs().pow(power).sum(dim=1)
    return total.clamp(min=torch.finfo(total.dtype).tiny).log().mean()


def mixup_loss(logits: Tensor, labels: Tensor, share: float) -> Tensor:
    """Cross-entropy of each example mixed with its neighbour in the shuffled batch."""
    targets = F.one_hot(labels, logits.shape[1]).to(logits)
    logits, targets = (each.roll(1, 0).lerp(each, share) for each in (logits, targets))
    return F.cross_entropy(logits, targets)


class NCCIPM(Learner[NCCIPMOptions]):
    Options = NCCIPMOptions
    readouts = ("etf",)
    source = (
        "Wei, Xu and Deng, Compress to One Point: Neural Collapse for Pre-Trained Model-Based "
        "Class-Incremental Learning, AAAI 2025"
    )

    def __init__(self, variants: Sequence[NCCIPMOptions], context: Context) -> None:
        super().__init__(variants, context)
        options, generator = self.options, context.random.torch("compressor")
        classes, width = sum(context.task_sizes), context.vit.width
        self.adapted = AdaptedViT(options, context)
        self.compressor = nn.Sequential(
            linear(width, options.hidden_dim, generator, "pytorch", bias=False),
            nn.BatchNorm1d(options.hidden_dim),
            nn.ReLU(),
            linear(options.hidden_dim, options.output_dim, generator, "pytorch"),
        )
        self.anchors = nn.Buffer(torch.zeros(classes, options.output_dim))
        self.means = nn.Buffer(torch.zeros(classes, width))
        self.factors = nn.Buffer(torch.zeros(classes, width, width))  # Cholesky, of covariances

    @classmethod
    def check(cls, options: NCCIPMOptions, backbone: Shape, task_sizes: Sequence[int]) -> None:
        if task_sizes[0] < 2:
            raise InputError("NC-CIPM's simplex needs 2 classes or more in task 1", key="tasks")
        if (classes := sum(task_sizes)) > options.output_dim:
            message = f"a simplex of {classes} classes needs an output_dim of {classes} or more"
            raise InputError(f"{message}, not {options.output_dim}", key="output_dim")

    def replay(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draws from each old class's Gaussian, and their labels."""
        old, count = self.classes_seen, self.options.replayed
        noise = torch.randn(old, count, self.means.shape[1], generator=generator).to(self.means)
        draws = self.means[:old, None] + noise @ self.factors[:old].mT
        return draws.flatten(0, 1), torch.arange(old, device=draws.device).repeat_interleave(count)

    def loss(self, features: Tensor, labels: Tensor, anchors: Tensor, share: float) -> Tensor:
        options, outputs = self.options, self.compressor(features)
        # The classifier is linear, so to mix its logits is to mix the compressor's outputs.
        mixed = mixup_loss(outputs @ anchors.T / options.temperature, labels, share)
        return options.ce_weight * mixed + compression_loss(outputs, anchors[labels], options.power)

    def learn(self, task: Task) -> None:
        options, seen, new = self.options, task.classes.stop, list(task.classes)
        self.adapted.learn(task)
        real = self.adapted.features(task.images)
        drawn, drawn_labels = self.replay(task.random.torch("replay"))
        features, labels = torch.cat([real, drawn]), torch.cat([task.labels, drawn_labels])
        anchors = simplex_etf(seen, options.output_dim, task.random.torch("anchors"))
        self.anchors[:seen].copy_(anchors)

        def loss(positions: np.ndarray, random: np.random.Generator) -> Tensor:
            batch = to_device(positions, features.device)
            share = random.beta(options.mixup, options.mixup) if options.mixup else 1.0
            return self.loss(features[batch], labels[batch], self.anchors[:seen], share)

        minimise(task, options.compressor_stage(), self.compressor.parameters(), len(labels), loss)
        means, covariances = class_statistics(real, task.labels, task.classes, correction=1)
        self.means[new] = means.float()
        self.factors[new] = cholesky(covariances, options.covariance_ridge).float()

    def score(self, images: Images, options: NCCIPMOptions) -> Scores:
        outputs = self.compressor(self.adapted.features(images))
        return Scores({"etf": outputs @ self.anchors[: self.classes_seen].T}, features=outputs)
