"""EFC: hold features still only in the directions that decide old predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from orch_methods.backbones.resnet import ResNet
from orch_methods.data.transfer import to_device
from orch_methods.data.transforms.views import Augmentation
from orch_methods.families.prototype_replay import PrototypeOptions, PrototypeReplay, training_views
from orch_methods.options import Count, NonNegative, Positive
from orch_methods.parts.gaussians import cholesky, class_statistics, sample
from orch_methods.parts.quadratic import quadratic_form
from orch_methods.parts.rotations import TURNS, with_rotations
from orch_methods.training.learner import Context
from orch_methods.training.loop import minimise, train
from orch_methods.training.stage import Schedule, Stage
from orch_methods.training.task import Task

RIDGE = 1e-5
LARGE_IMAGES = {"first_optimizer": "sgd", "backbone_lr_factor": 0.1}

Batch = tuple[Tensor, Tensor]  # images or features, and labels


class EFCOptions(PrototypeOptions):
    """Values are those of the authors' code."""

    recipes = {
        "resnet tiny-imagenet": {"augmentation": "basic"},
        "resnet imagenet-subset": LARGE_IMAGES,
        "resnet domainnet": LARGE_IMAGES,
    }

    epochs: Count = 100
    lr: Positive = 1e-4
    """The learning rate from task 2 on. Task 1 starts at 0.001, and drops twice."""
    schedule: Schedule = "constant"
    augmentation: Augmentation = "padded_resized_crop"
    backbone_lr_factor: Positive = 1.0
    """From task 2 on, the backbone's learning rate as a share of the head's."""
    efm_weight: NonNegative = 10.0
    """λ_EFM: the weight of the empirical feature matrix in the penalty on drift."""
    damping: NonNegative = 0.1
    """η: the penalty on drift in every direction."""
    drift_bandwidth: Positive = 0.2
    """Sigma: the smaller, the more an old mean follows only the images nearest to it."""
    rotations: bool = True
    """Whether task 1 also tells the quarter-turns of each class apart."""

    def first_stage(self, stage: Stage) -> Stage:
        return stage._replace(lr=1e-3, schedule="steps", drops=(0.45, 0.9))


def empirical_feature_matrix(features: Tensor, weights: Tensor) -> Tensor:
    """E = Wᵀ·mean(diag p - ppᵀ)·W: the Fisher information of the prediction, about the feature."""
    weights = weights.double()
    p = (features.double() @ weights.T).softmax(dim=1)
    return (weights.T @ (p.mean(dim=0).diag() - p.T @ p / len(p)) @ weights).float()


def prototype_drift(
    means: Tensor, before: Tensor, after: Tensor, efm: Tensor, bandwidth: float
) -> Tensor:
    """For each mean, the average drift of the images, weighted by their nearness under E."""
    means, points, efm = means.double(), before.double(), efm.double()
    nearness = 2 * means @ efm @ points.T
    nearness -= quadratic_form(means, efm)[:, None] + quadratic_form(points, efm)
    low, high = nearness.aminmax()
    scaled = torch.where(high > low, (nearness - low) / (high - low), 0)  # as in the code
    return (scaled / (2 * bandwidth**2)).softmax(dim=1).float() @ (after - before)


def mixed_batch(new: range, size: int, random: np.random.Generator) -> tuple[np.ndarray, int]:
    """A batch with equal shares for all classes seen: its old labels, and how many are new."""
    entries = np.tile(random.permutation(new.stop), 2)[:size]
    olds = int(np.count_nonzero(entries < new.start))
    return balanced_labels(new.start, size, random)[:olds], len(entries) - olds


def balanced_labels(classes: int, size: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(np.resize(random.permutation(classes), size))


class EFC(PrototypeReplay[EFCOptions]):
    Options = EFCOptions
    source = (
        "Magistri et al., Elastic Feature Consolidation for Cold Start Exemplar-Free Incremental"
        " Learning, ICLR 2024"
    )

    def __init__(self, variants: Sequence[EFCOptions], context: Context) -> None:
        super().__init__(variants, context, bias=False)
        classes, width = self.means.shape
        self.factors = nn.Buffer(torch.zeros(classes, width, width))
        self.efm = nn.Buffer(torch.zeros(width, width))

    def loss(self, old: ResNet, current: Batch, earlier: Batch, replayed: Batch) -> Tensor:
        """L_EFM + L_PR-ACE. `earlier` holds images of this task, and `replayed` old features."""
        options, first, (images, labels) = self.options, self.classes_seen, current
        both = self.backbone(torch.cat([images, earlier[0]]))
        features, others = both[: len(images)], both[len(images) :]
        drift = features - old(images)
        efm = options.efm_weight * quadratic_form(drift, self.efm)
        efm = efm + options.damping * drift.square().sum(dim=1)
        own = F.cross_entropy(self.logits(features)[:, first:], labels - first)
        logits = self.logits(torch.cat([replayed[0], others]))
        mixed = F.cross_entropy(logits, torch.cat([replayed[1], earlier[1]]))
        total: Tensor = efm.mean() + own + mixed
        return total

    def fit(self, task: Task, old: ResNet | None) -> None:
        if old is None:
            self.fit_first(task)
            return
        stage, device, examples = self.options.stage(task), self.means.device, len(task.images)
        previous: Batch | None = None

        def batch(positions: np.ndarray, random: np.random.Generator) -> Batch:
            labels = task.labels[to_device(positions, device)]
            return training_views(task, stage, positions, random), labels

        def before_epoch(epoch: int) -> None:
            # A fresh batch stands in for the last epoch's last, which a resumed run would lack.
            nonlocal previous
            random = task.random.numpy(epoch, "previous")
            previous = (
                batch(random.permutation(examples)[: stage.batch_size], random) if epoch else None
            )

        def loss(positions: np.ndarray, random: np.random.Generator) -> Tensor:
            nonlocal previous
            current = batch(positions, random)
            if previous is None:
                olds, news = balanced_labels(task.classes.start, stage.batch_size, random), 0
            else:
                olds, news = mixed_batch(task.classes, stage.batch_size, random)
            images, labels = previous or current
            previous, drawn = current, to_device(olds, device)
            replayed = sample(self.means, self.factors, drawn), drawn
            return self.loss(old, current, (images[:news], labels[:news]), replayed)

        for layer in self.backbone.eval().modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.requires_grad_(False)
        kernels = [each for each in self.backbone.parameters() if each.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": kernels, "lr": stage.lr * self.options.backbone_lr_factor},
            {"params": self.head.trainable(task.index + 1)},
        ]
        minimise(task, stage, groups, examples, loss, before_epoch=before_epoch)

    def fit_first(self, task: Task) -> None:
        turns = TURNS if self.options.rotations else 1
        turned_head, rows = self.extra_rows(task, (turns - 1) * len(task.classes))

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            if self.options.rotations:
                images, labels = with_rotations(images, labels)
            features = self.backbone(images)
            turned = turned_head(features).unflatten(1, (len(task.classes), turns - 1))
            logits = torch.cat([self.logits(features)[..., None], turned], dim=2)
            return F.cross_entropy(logits.flatten(1), labels)

        train(task, self.options.stage(task), [*self.trainable(), *rows], loss)

    def drift(self, task: Task, old: ResNet, features: Tensor) -> Tensor:
        means, before = self.means[: task.classes.start], self.task_features(task, old)
        return prototype_drift(means, before, features, self.efm, self.options.drift_bandwidth)

    def describe(self, task: Task, features: Tensor) -> None:
        self.efm.copy_(empirical_feature_matrix(features, self.head.weight(task.index + 1)))
        _, covariances = class_statistics(features, task.labels, task.classes, correction=1)
        self.factors[task.classes] = cholesky(covariances, RIDGE).float()
