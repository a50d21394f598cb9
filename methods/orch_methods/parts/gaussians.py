"""One Gaussian for each class. Covariances travel as lower Cholesky factors: Σ = LLᵀ."""

import math

import torch
from torch import Tensor

FIRST_RIDGE = 1e-8
RIDGE_TRIES = 30
WHITENED = 2**22  # numbers held at once while scoring


def class_statistics(
    features: Tensor, labels: Tensor, classes: range, correction: int = 0
) -> tuple[Tensor, Tensor]:
    """Means (classes x d) and covariances (classes x d x d) in float64.

    The divisor is n - `correction`, but at least 1: a class of one image has covariance 0.
    """
    means, covariances = [], []
    for label in classes:
        rows = features[labels == label].double()
        means.append(rows.mean(dim=0))
        centred = rows - means[-1]
        covariances.append(centred.T @ centred / max(1, len(rows) - correction))
    return torch.stack(means), torch.stack(covariances)


def cholesky(covariances: Tensor, ridge: float | Tensor = 0.0) -> Tensor:
    """The factors of Σ + ridge·I in float64. `ridge` is one number, or one for each class.

    Where that is not positive definite, that class's ridge alone grows tenfold until it is.
    """
    covariances = covariances.double()
    identity = torch.eye(covariances.shape[-1]).to(covariances)
    ridges = covariances.new_zeros(covariances.shape[:-2]) + ridge
    for _ in range(RIDGE_TRIES):
        factors: Tensor
        factors, failed = torch.linalg.cholesky_ex(covariances + ridges[..., None, None] * identity)
        if not failed.any():
            return factors
        ridges = torch.where(failed > 0, (10 * ridges).clamp(min=FIRST_RIDGE), ridges)
    raise FloatingPointError("the features have no finite covariance; try a lower lr")


def mahalanobis(features: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    """Squared distances, images x classes, in the factors' precision."""
    features, means = features.to(factors), means.to(factors)
    at_once = max(1, WHITENED // features.numel())
    distances = []
    for mean, factor in zip(means.split(at_once), factors.split(at_once), strict=True):
        offsets = (features - mean[:, None]).mT  # classes x d x images
        distances.append(
            torch.linalg.solve_triangular(factor, offsets, upper=False).square().sum(1)
        )
    return torch.cat(distances).T


def log_dets(factors: Tensor) -> Tensor:
    """log det Σ for each class."""
    return 2 * factors.diagonal(dim1=-2, dim2=-1).log().sum(dim=-1)


def log_likelihoods(distances: Tensor, factors: Tensor) -> Tensor:
    """Log densities, images x classes, from `mahalanobis`'s distances."""
    return -(distances + log_dets(factors) + factors.shape[-1] * math.log(2 * math.pi)) / 2


def sample(means: Tensor, factors: Tensor, labels: Tensor) -> Tensor:
    """One float32 draw from each label's Gaussian, by torch's generator for their device."""
    noise = torch.randn(len(labels), means.shape[1], 1, dtype=factors.dtype, device=factors.device)
    return (means[labels] + (factors[labels] @ noise).squeeze(2)).float()
