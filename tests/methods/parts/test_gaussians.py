import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from orch_methods.parts import gaussians
from orch_methods.parts.gaussians import cholesky, class_statistics, mahalanobis


def clusters(count, width, classes=3):
    generator = torch.Generator().manual_seed(count)
    labels = torch.arange(classes).repeat(count)
    return torch.randn(len(labels), width, generator=generator) + labels[:, None], labels


@pytest.mark.parametrize("correction", [0, 1])
def test_statistics_are_numpys(correction):
    features, labels = clusters(9, 4)
    means, covariances = class_statistics(features, labels, range(1, 3), correction)
    rows = features[labels == 2].double().numpy()
    assert_close(means[1].numpy(), rows.mean(axis=0))
    assert_close(covariances[1].numpy(), np.cov(rows.T, ddof=correction))


def test_log_likelihoods_are_torchs_however_the_classes_are_grouped(monkeypatch):
    features, labels = clusters(9, 4)
    means, covariances = class_statistics(features, labels, range(3))
    expected = MultivariateNormal(means, covariances).log_prob(features.double()[:, None])
    factors = cholesky(covariances)
    for held in (1, 2 * features.numel(), gaussians.WHITENED):
        monkeypatch.setattr(gaussians, "WHITENED", held)
        distances = mahalanobis(features, means, factors)
        assert_close(gaussians.log_likelihoods(distances, factors), expected)


@given(count=st.integers(1, 6), width=st.integers(1, 20), scale=st.sampled_from([0, 1e-9, 1, 1e9]))
def test_singular_covariances_give_finite_scores(count, width, scale):
    features, labels = clusters(count, width)
    means, covariances = class_statistics(scale * features, labels, range(3), correction=1)
    factors = cholesky(covariances)
    distances = mahalanobis(features, means, factors)
    assert gaussians.log_likelihoods(distances, factors).isfinite().all()


def test_only_the_class_that_fails_gets_a_larger_ridge():
    factors = cholesky(torch.tensor([[[4.0]], [[-0.05]]]), ridge=1e-3)
    assert_close(factors.flatten().square().float(), torch.tensor([4.001, 0.05]))


def test_features_that_diverged_are_an_error():
    with pytest.raises(FloatingPointError, match="lower lr"):
        cholesky(torch.full((1, 2, 2), torch.nan))


def test_samples_have_their_class_mean_and_covariance():
    means, covariances = class_statistics(*clusters(9, 3), range(3))
    labels = torch.arange(3).repeat(20_000)
    torch.manual_seed(0)
    drawn = gaussians.sample(means, cholesky(covariances), labels)
    assert_close(class_statistics(drawn, labels, range(3)), (means, covariances), atol=0.06, rtol=0)
