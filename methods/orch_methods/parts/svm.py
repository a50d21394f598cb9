"""Linear support vector machines, all solved at once on the features' device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from orch_methods.parts.gaussians import cholesky

MOST_STEPS = 2000
TOLERANCE = 1e-4  # of the first gradient


def linear_svms(features: Tensor, labels: Tensor, classes: int, cost: float) -> Tensor:
    """One-against-rest classifiers, classes x (d + 1), with the intercept last.

    Each minimises LIBLINEAR's ‖w‖²/2 + cost·Σ max(0, 1 - y·wᵀ[x, 1])², which has one minimum.
    """
    inputs = F.pad(features.double(), (0, 1), value=1)
    signs = 2.0 * F.one_hot(labels, classes).to(inputs) - 1
    # Solve for v = Lᵀw, where LLᵀ guesses the Hessian: about two classes' rows have any slack.
    factor = cholesky(2 * cost * min(1, 2 / classes) * inputs.T @ inputs, ridge=1)
    basis = torch.linalg.inv(factor)
    whitened = inputs.new_zeros(classes, inputs.shape[1])

    def objective() -> Tensor:
        weights = whitened @ basis
        slack = (1 - signs * (inputs @ weights.T)).relu()
        whitened.grad = (weights - 2 * cost * (signs * slack).T @ inputs) @ basis.T
        value: Tensor = weights.square().sum() / 2 + cost * slack.square().sum()
        return value

    objective()
    assert whitened.grad is not None
    tolerance = TOLERANCE / classes * whitened.grad.abs().max().item()
    torch.optim.LBFGS(
        [whitened],
        max_iter=MOST_STEPS,
        tolerance_grad=tolerance,
        history_size=10,
        line_search_fn="strong_wolfe",
    ).step(objective)
    solution: Tensor = (whitened @ basis).float()
    return solution
