"""Ridge regression that keeps sums instead of examples. All of it is in float64."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PENALTIES = tuple(10.0**power for power in range(-8, 9))
FITTED = 0.8  # of a task's examples; the rest choose the penalty
RESOLUTION = 1e-12  # of the Gram matrix's trace: a smaller penalty drowns in its rounding


class RandomFeatures(nn.Module):
    """A fixed projection, inputs x outputs."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Buffer(weight.double())

    def forward(self, features: Tensor) -> Tensor:
        return features.double() @ self.weight


class Ridge(nn.Module):
    """W = (G + λI)⁻¹Q, where G = ΣXᵀX and Q = ΣXᵀY run over all that it has been fitted to.

    It chooses the largest penalty whose held-out error exceeds the least by at most `slack` of it.
    """

    def __init__(self, width: int, outputs: int, slack: float = 0) -> None:
        super().__init__()
        self.slack = slack
        self.gram = nn.Buffer(torch.zeros(width, width, dtype=torch.float64))
        self.moments = nn.Buffer(torch.zeros(width, outputs, dtype=torch.float64))
        self.weight = nn.Buffer(torch.zeros_like(self.moments))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight

    def fit(self, inputs: Tensor, targets: Tensor, penalty: float | None) -> None:
        """Add examples and solve. Without a `penalty`, the last of these rows choose one."""
        self.gram.addmm_(inputs.T, inputs)
        self.moments.addmm_(inputs.T, targets)
        if penalty is None:
            floor = RESOLUTION * self.gram.trace().item()
            penalties = [max(each, floor) for each in PENALTIES]
            errors = held_out_errors(inputs, targets, penalties)
            penalty = penalties[int((errors <= (1 + self.slack) * errors.min()).nonzero().max())]
        regularised = self.gram.clone()
        regularised.diagonal().add_(penalty)
        factor, failed = torch.linalg.cholesky_ex(regularised)
        if failed:
            raise FloatingPointError(
                f"ridge regression has no solution with a penalty of {penalty:g}; try a larger one"
            )
        half = torch.linalg.solve_triangular(factor, self.moments, upper=False)
        self.weight.copy_(torch.linalg.solve_triangular(factor.T, half, upper=True))


def held_out_errors(inputs: Tensor, targets: Tensor, penalties: list[float]) -> Tensor:
    """For each penalty, the squared error on the last rows of a fit to the first.

    One eigendecomposition serves them all: of XXᵀ or of XᵀX, whichever is smaller.
    """
    cut = int(FITTED * len(inputs))
    x, y, held_out = inputs[:cut], targets[:cut], inputs[cut:]
    if cut < x.shape[1]:  # W = Xᵀ(XXᵀ + λI)⁻¹Y
        gram, held_out = x @ x.T, held_out @ x.T
    else:
        gram, y = x.T @ x, x.T @ y
    values, vectors = torch.linalg.eigh(gram)
    held_out, y = held_out @ vectors, vectors.T @ y
    predictions = (held_out @ (y / (values[:, None] + penalty)) for penalty in penalties)
    return torch.stack([F.mse_loss(each, targets[cut:]) for each in predictions])


def shuffled_examples(
    features: Tensor, labels: Tensor, classes: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Features and one-hot targets in a random order, so that the last rows are a fair sample."""
    order = torch.randperm(len(labels), generator=generator).to(labels.device)
    return features[order], F.one_hot(labels[order], classes).double()
