import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import MultivariateNormal, kl_divergence
from torch.testing import assert_close

from orch_methods.parts.voting import expert_scores, fit, separation, vote


def gaussians(classes, count=12, width=4):
    labels = torch.arange(classes).repeat(count)
    features = torch.randn(len(labels), width, generator=torch.Generator().manual_seed(classes))
    return fit(features * (1 + labels[:, None]), labels, range(classes))


@given(st.floats(0, 50))
def test_two_unit_classes_at_distance_r_are_r_squared_apart(r):
    means = torch.tensor([[1, 2, 0], [1, 2, r]], dtype=torch.float64)
    assert separation(means, torch.eye(3).double().expand(2, 3, 3)) == pytest.approx(r**2)


@pytest.mark.parametrize("classes", [2, 5])
def test_separation_is_the_sum_of_all_divergences(classes):
    means, factors = gaussians(classes)
    rows = MultivariateNormal(means[:, None], scale_tril=factors[:, None])
    expected = kl_divergence(rows, MultivariateNormal(means, scale_tril=factors)).sum()
    assert_close(separation(means, factors), expected)


def test_a_single_class_ties_every_expert_exactly():
    assert separation(*gaussians(1)) == 0


def test_only_a_class_with_too_few_points_gets_a_ridge_that_matters():
    features = torch.tensor([[2.0, 0], [-2, 0], [2, 0], [-2, 0], [2, 0], [-2, 0], [5, 5]])
    _, factors = fit(features, torch.tensor([7, 7, 8, 8, 8, 8, 9]), range(7, 10))
    assert factors[:, 1, 1].square().tolist() == pytest.approx([2e-3, 1e-8, 1e-8])


def test_with_unit_covariances_the_readouts_agree():
    means, _ = gaussians(5)
    features = torch.randn(30, 4, generator=torch.Generator().manual_seed(0))
    scores = expert_scores(features, means, torch.eye(4).double().expand(5, 4, 4))
    mle, bayes, ncm = vote([scores, scores[..., 2:]], [5], temperature=3)
    assert_close(mle, bayes)
    assert_close(mle, ncm)


def test_a_wide_class_wins_bayes_and_loses_mle_by_its_determinant():
    factors = torch.tensor([[[1.0]], [[10.0]]]).double()
    scores = expert_scores(torch.ones(1, 1), torch.zeros(2, 1).double(), factors)
    assert scores[:2, 0].argmax(dim=1).tolist() == [0, 1]


def test_a_vote_averages_over_the_experts_that_know_a_class():
    scores = [3 * torch.tensor([[odds]]).log() for odds in ([1.0, 3, 2, 2], [1.0, 3])]
    assert vote(scores, [4], 3).flatten().tolist() == pytest.approx([1 / 8, 3 / 8, 1 / 4, 1 / 2])
    within_tasks = vote(scores, [2, 2], 3).flatten().tolist()
    assert within_tasks == pytest.approx([1 / 4, 3 / 4, 3 / 8, 5 / 8])
