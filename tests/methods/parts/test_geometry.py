import math

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orch_methods.parts.geometry import arcface_loss, simplex_etf


@given(classes=st.integers(2, 40), spare=st.integers(0, 30))
def test_anchors_are_a_simplex(classes, spare):
    anchors = simplex_etf(classes, classes + spare, torch.Generator().manual_seed(spare))
    expected = torch.full((classes, classes), -1 / (classes - 1)).fill_diagonal_(1)
    assert_close(anchors @ anchors.T, expected)


@given(angle=st.floats(0.05, 3.1), margin=st.floats(0, 1))
def test_arcface_widens_the_true_angle_until_pi(angle, margin):
    past = math.cos(angle) - margin * math.sin(margin)
    target = math.cos(angle + margin) if angle + margin <= math.pi else past
    cosine = torch.tensor([[0.2, math.cos(angle)]], dtype=torch.float64)
    loss = arcface_loss(cosine, torch.tensor([1]), margin, scale=3)
    assert math.isclose(loss, math.log1p(math.exp(3 * (0.2 - target))), rel_tol=1e-6)


def test_arcface_has_a_finite_gradient_at_the_poles():
    cosine = torch.tensor([[1.0, -1.0], [-1.0, 1.0], [1.0000001, 0.0]], requires_grad=True)
    arcface_loss(cosine, torch.tensor([0, 0, 0]), margin=0.4, scale=30).backward()
    assert cosine.grad.abs().max() <= 30
