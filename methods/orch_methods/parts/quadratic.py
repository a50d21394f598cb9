"""Squared lengths under a metric."""

from torch import Tensor


def quadratic_form(vectors: Tensor, matrix: Tensor) -> Tensor:
    """vᵀMv for each row v. A stack of matrices takes a stack of rows each."""
    return (vectors @ matrix * vectors).sum(dim=-1)
