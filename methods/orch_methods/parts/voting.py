"""What SEED does with its experts' Gaussians: fit them, compare them, and vote."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from orch_methods.parts.gaussians import (
    FIRST_RIDGE,
    cholesky,
    class_statistics,
    log_likelihoods,
    mahalanobis,
)

READOUTS = ("mle", "bayes", "ncm")
SINGULAR_RIDGE = 1e-3  # of the mean variance


def fit(features: Tensor, labels: Tensor, classes: range) -> tuple[Tensor, Tensor]:
    """Each class's mean and Cholesky factor."""
    means, covariances = class_statistics(features, labels, classes)
    # Too few points span a subspace only, and float64 would accept that with next to no ridge.
    singular = labels.bincount(minlength=classes.stop)[classes.start :] <= features.shape[1]
    ridges = SINGULAR_RIDGE * singular * covariances.diagonal(dim1=1, dim2=2).mean(dim=1)
    return means, cholesky(covariances, ridges.clamp(min=FIRST_RIDGE))


def separation(means: Tensor, factors: Tensor) -> Tensor:
    """Σ KL(N_i ‖ N_j) over all pairs i ≠ j (Algorithm 1). The log determinants cancel."""
    classes, width = means.shape
    covariances = factors @ factors.mT
    others = covariances.sum(dim=0) - covariances
    traces = torch.cholesky_solve(others, factors).diagonal(dim1=1, dim2=2).sum()
    return (traces + mahalanobis(means, means, factors).sum() - classes * (classes - 1) * width) / 2


def expert_scores(features: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    """Readouts x images x classes: the log-likelihood, Eq. 27 and Eq. 20."""
    distances = mahalanobis(features, means, factors)
    euclidean = torch.cdist(features.to(means), means).square()
    return torch.stack([log_likelihoods(distances, factors), -distances / 2, -euclidean / 2])


def vote(scores: Sequence[Tensor], groups: Sequence[int], temperature: float) -> Tensor:
    """Eq. 11: a class's probability within its group, averaged over the experts that know it.

    An expert's scores are for the last classes. `groups` are sizes: all classes, or each task's.
    """
    classes = sum(groups)
    known = scores[0].new_zeros(len(scores), 1, 1, classes, dtype=torch.bool)
    logits = scores[0].new_full((len(scores), *scores[0].shape[:-1], classes), -math.inf)
    for expert, own in enumerate(scores):
        known[expert, ..., -own.shape[-1] :] = True
        logits[expert, ..., -own.shape[-1] :] = own / temperature
    chances = torch.cat([group.softmax(dim=-1) for group in logits.split([*groups], dim=-1)], -1)
    return chances.where(known, 0).sum(dim=0) / known.sum(dim=0)
