import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orch_methods.scratch.il2a import class_aug, pair_rows, semantic_margins
from tests.methods.lessons import taught
from tests.toys import toy_cell


@given(st.integers(2, 100))
def test_each_pair_of_classes_has_one_row_of_its_own(classes):
    low, high = np.triu_indices(classes, 1)
    assert sorted(pair_rows(low, high)) == list(range(math.comb(classes, 2)))
    assert np.array_equal(pair_rows(high, low), pair_rows(low, high))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(0, 99))
def test_a_blend_is_of_two_classes_in_near_equal_shares_and_has_their_row(local, seed):
    local = np.array(local)
    images = torch.eye(4)[local][..., None, None]  # a channel for each class
    views, labels = class_aug(images, 10 + local, range(10, 14), 4, np.random.default_rng(seed))
    assert torch.equal(views[: len(local)], images)
    assert labels[: len(local)].tolist() == list(10 + local)
    for blend, label in zip(views[len(local) :].flatten(1), labels[len(local) :], strict=True):
        assert label == 14 + pair_rows(*np.flatnonzero(blend))
        assert blend.sum() == pytest.approx(1)
        assert blend.max() < 0.6001


def test_a_margin_is_half_the_variance_of_a_logit_over_the_true_one():
    torch.manual_seed(0)
    weights, spreads, labels = torch.randn(5, 6), torch.randn(3, 2, 6), torch.tensor([2, 0])
    margins = semantic_margins(weights, spreads.mT @ spreads, labels)
    for found, label in zip(margins, labels, strict=True):
        assert_close(found, (spreads[label] @ (weights - weights[label]).T).square().sum(0) / 2)
        assert found[label] == 0
    assert (margins >= 0).all()


def test_with_no_covariance_the_replay_is_cross_entropy_on_the_means(data):
    learner, _ = taught(toy_cell("il2a", data, options={"epochs": 1}), tasks=1)
    drawn = torch.tensor([2, 0, 2, 2, 1])
    plain = F.cross_entropy(learner.head(learner.means[drawn], 2) / 0.1, drawn)
    assert learner.seman_aug(drawn.numpy()) > plain
    learner.covariances.zero_()
    assert_close(learner.seman_aug(drawn.numpy()), plain)
