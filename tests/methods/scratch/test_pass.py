import numpy as np
import pytest
import torch
from torch.testing import assert_close

from orch_methods.parts.geometry import prototypes
from orch_methods.scratch.pass_ import radius
from orch_methods.training.frozen import teacher
from tests.methods.lessons import scores_of, taught, teach
from tests.toys import toy_cell


@pytest.fixture
def lesson(data):
    return taught(toy_cell("pass", data, options={"epochs": 1}), tasks=1)


def test_the_radius_weighs_every_class_alike():
    torch.manual_seed(0)
    labels = torch.tensor([0] * 20 + [1] * 3 + [2])
    features = torch.randn(24, 5) * (1 + labels[:, None])
    traces = [features[labels == c].T.cov().trace() for c in (0, 1)]  # a lone image adds 0
    found = radius(features - prototypes(features, labels, range(3))[labels], labels)
    assert_close(found, (sum(traces) / 3 / 5).sqrt())


def test_the_radius_is_task_1s_and_upright_rows_predict(lesson):
    learner, stream = lesson
    first, images = learner.radius.item(), stream.tests[0].images
    assert teach(learner, stream, 1).radius.item() == first > 0
    logits = learner.head(learner.backbone(images.plain(np.arange(len(images)))), 2)
    assert_close(scores_of(learner, images)["linear"], logits[:, [0, 4, 8, 12, 16, 20]])


def test_replayed_features_lie_around_the_old_means_by_the_radius(lesson):
    learner, _ = lesson
    for size in (0, 2):
        learner.radius.fill_(size)
        features, rows = learner.proto_aug()
        assert set(rows.tolist()) <= {0, 4, 8}
        assert (features - learner.means[rows // 4]).std().item() == pytest.approx(size, rel=0.15)


def test_distillation_is_one_norm_of_the_whole_batch(lesson):
    learner, stream = lesson
    old, (_, images, labels) = teacher(learner.backbone), stream.train(1)
    images, labels = images.plain(np.arange(2)), labels[:2]

    def distillation(copies):
        batch, losses = (images.repeat(copies, 1, 1, 1), labels.repeat(copies)), []
        for network in (old, lambda views: old(views) + 1):
            torch.manual_seed(0)
            losses.append(learner.loss(network, *batch).item())
        return (losses[1] - losses[0]) / learner.options.distillation_weight

    assert distillation(1) == pytest.approx((2 * 4 * 64) ** 0.5, rel=1e-3)
    assert distillation(2) == pytest.approx(2**0.5 * distillation(1), rel=1e-3)
