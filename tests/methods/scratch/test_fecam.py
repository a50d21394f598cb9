import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.scratch.fecam import correlation, shrink
from tests.methods.lessons import scores_of, taught
from tests.toys import toy_cell


def test_shrinking_once_and_twice():
    once = shrink(torch.tensor([[2.0, 1], [1, 4]]), 1, 1)
    assert once.tolist() == [[5, 2], [2, 7]]
    assert shrink(once, 1, 1).tolist() == [[11, 4], [4, 13]]


def test_entries_of_0_are_left_out_of_the_mean_covariance():
    assert shrink(torch.tensor([[4.0, 2, 0], [2, 5, 0], [0, 0, 0]]), 0, 1)[2].tolist() == [2, 2, 0]
    assert shrink(torch.eye(2), 1, 1).tolist() == [[2, 0], [0, 2]]


def test_correlations_have_a_unit_diagonal_even_without_variance():
    found = correlation(torch.tensor([[4.0, 3, 0], [3, 9, 0], [0, 0, 0]]))
    assert_close(found, torch.tensor([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]))


def test_scores_are_the_distances_of_the_rooted_features_whatever_their_scale(data):
    learner, stream = taught(toy_cell("fecam", data))
    _, images, labels = stream.train(1)
    own, tested = learner.embed(images)[labels == 4], learner.embed(stream.tests[0].images)
    covariance = correlation(shrink(shrink(own.sqrt().T.cov(), 1, 1), 1, 1))
    offsets = F.normalize(tested.sqrt()) - F.normalize(own.mean(dim=0).sqrt(), dim=0)
    scores = scores_of(learner, stream.tests[0].images)["mahalanobis"]
    assert_close(-scores[:, 4], (offsets @ covariance.inverse() @ offsets.T).diag())
    assert_close(learner.mahalanobis(range(8), 7 * tested), -scores)


def test_after_task_1_the_cosine_head_predicts(data):
    learner, stream = taught(toy_cell("fecam", data), tasks=1)
    images = stream.tests[0].images
    units, rows = F.normalize(learner.embed(images)), F.normalize(learner.head.weight(1))
    assert_close(scores_of(learner, images)["mahalanobis"], -torch.cdist(units, rows).square())


@pytest.mark.parametrize("off_diagonal", [0, 1])
def test_a_singular_covariance_gives_finite_scores(data, off_diagonal):
    options = {"diagonal_shrinkage": 0, "off_diagonal_shrinkage": off_diagonal}
    learner, stream = taught(toy_cell("fecam", data, options=options))
    assert scores_of(learner, stream.tests[0].images)["mahalanobis"].isfinite().all()
