from copy import deepcopy

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orch_methods.scratch.efc import empirical_feature_matrix, mixed_batch, prototype_drift
from orch_methods.training.frozen import teacher
from tests.methods.lessons import task_of, taught, teach
from tests.toys import toy_cell


def test_the_matrix_is_the_expected_outer_product_of_the_gradient_of_log_p():
    torch.manual_seed(0)
    features, weights, expected = torch.randn(9, 8), torch.randn(4, 8), 0
    for feature in features:
        gradients = torch.func.jacrev(lambda z: (weights @ z).log_softmax(0))(feature)
        expected += gradients.T @ (weights @ feature).softmax(0).diag() @ gradients / 9
    found = empirical_feature_matrix(features, weights)
    assert_close(found, expected)
    assert torch.linalg.matrix_rank(found) == 3


def test_a_constant_drift_moves_every_mean_by_it_even_under_a_zero_matrix():
    torch.manual_seed(0)
    means, before, shift = torch.randn(3, 4), torch.randn(20, 4), torch.randn(4)
    for efm in (torch.eye(4), torch.zeros(4, 4)):
        assert_close(prototype_drift(means, before, before + shift, efm, 0.2), shift.expand(3, 4))


def test_a_mean_follows_the_images_that_are_near_it_under_the_matrix():
    before, efm = torch.tensor([[0.0, 9], [1, 0]]), torch.tensor([1.0, 0]).diag()
    drift = prototype_drift(torch.zeros(1, 2), before, before + torch.eye(2), efm, bandwidth=0.5)
    assert_close(drift[0], torch.tensor([2.0, 0]).softmax(0))  # nearness 1 and 0, over 2 * 0.5²


@given(st.integers(1, 90), st.integers(1, 20), st.integers(1, 64))
def test_a_mixed_batch_takes_each_class_seen_at_most_twice(old, new, size):
    labels, news = mixed_batch(range(old, old + new), size, np.random.default_rng(size))
    assert len(labels) + news == min(size, 2 * (old + new))
    assert set(labels) <= set(range(old))
    assert len(labels) <= 2 * old
    assert news <= 2 * new


def test_what_a_later_task_replays_trains_and_stores(data):
    learner, stream = taught(toy_cell("efc", data), tasks=1)
    old, before, steps, loss = (
        teacher(learner.backbone),
        deepcopy(learner.state_dict()),
        [],
        learner.loss,
    )

    def noted(old, *batches):
        steps.append(batches)
        return loss(old, *batches)

    learner.loss, task = noted, task_of(learner, stream)
    after = teach(learner, stream, 1).state_dict()

    # Step 1 replays only prototypes; later ones also the start of the batch before.
    (_, earlier, replayed), *later = steps
    assert (len(earlier[1]), len(replayed[1])) == (0, 8)
    assert all(len(earlier[1]) > 0 for _, earlier, _ in later)
    assert torch.equal(steps[1][1][0], steps[0][0][0][: len(steps[1][1][0])])

    # Batch norm stays as it is; the old rows of the head do not.
    same = {name for name in before if torch.equal(before[name], after[name])}
    assert {name for name in before if ".bn" in name} <= same
    assert not same & {"backbone.stem.0.weight", "head.parts.0.weight"}

    # The means drift under the old matrix, which is then replaced; covariances stay.
    features = [learner.task_features(task, net).detach() for net in (old, learner.backbone)]
    means = before["means"][:3]
    assert_close(after["means"][:3], means + prototype_drift(means, *features, before["efm"], 0.2))
    assert_close(after["efm"], empirical_feature_matrix(features[1], learner.head.weight(2)))
    assert torch.equal(after["factors"][:3], before["factors"][:3])
