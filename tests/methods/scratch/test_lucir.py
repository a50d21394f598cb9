import pytest
import torch

from orch_methods.scratch.lucir import adaptive_weight, ranking_loss
from tests.methods.lessons import taught, teach
from tests.toys import toy_cell


def test_lambda_grows_with_the_old_classes():
    assert adaptive_weight(5, range(50, 60)) == pytest.approx(5 * 5**0.5)


def test_only_old_images_are_ranked_and_against_the_nearest_new_classes():
    cosines = torch.tensor([[0.6, 0.4, -0.9, 0.3], [0.0, 0.9, 0.9, 0.9]])
    labels = torch.tensor([0, 2])
    assert ranking_loss(cosines, labels, 1, 0.5, 2).item() == pytest.approx((0.3 + 0.2) / 2)
    assert ranking_loss(cosines[:1], labels[:1], 3, 0.5, 2).item() == pytest.approx(0.2)
    assert ranking_loss(cosines[1:], labels[1:], 1, 0.5, 2) == 0


def test_old_rows_stay_while_the_scale_learns_and_features_may_be_negative(data):
    options = {"exemplars_per_class": 2, "selection": "herding"}
    learner, stream = taught(toy_cell("lucir", data, options=options), tasks=1)
    head = learner.network.head
    rows, scale = head.weight(1), head.scale.item()
    teach(learner, stream, 1)
    assert torch.equal(head.weight(1), rows)
    assert head.scale.item() != scale
    assert len(learner.memory) == 12
    assert learner.score(stream.tests[0].images, learner.options).features.min() < 0
