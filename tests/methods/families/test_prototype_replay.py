from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from orch_methods.backbones.resnet import resnet_shape
from orch_methods.conformance.toy import run, write_patterns
from orch_methods.errors import InputError
from orch_methods.registry import learner_class
from orch_methods.training.frozen import Frozen, teacher
from tests.methods.lessons import scores_of, task_of, taught, teach
from tests.toys import toy_cell

METHODS = ("pass", "il2a", "ssre", "efc", "fetril", "fecam")
SHORT = {"epochs": 1, "augmentation": "basic"}


def summary(method, task, dataset="cifar100", **options):
    """The optimiser, batch size, epochs, first rate, and the epochs at which the rate falls."""
    kind = learner_class(method).Options
    stage = kind(**kind.recipe("resnet", dataset) | options).stage(SimpleNamespace(index=task))
    drops = [e for e in range(1, stage.epochs) if stage.decay(e) != stage.decay(e - 1)]
    return stage.optimizer, stage.batch_size, stage.epochs, stage.lr, drops


@pytest.mark.parametrize(
    ("method", "dataset", "first", "later"),
    [
        ("pass", "cifar100", ("adam", 64, 101, 1e-3, [45, 90]), (64, 101, 1e-3, [45, 90])),
        ("il2a", "cifar100", ("adam", 64, 101, 1e-3, [45, 90]), (64, 101, 1e-3, [45, 90])),
        ("ssre", "cifar100", ("adam", 64, 101, 1e-3, [45, 90]), (128, 60, 2e-4, [45])),
        ("efc", "cifar100", ("adam", 64, 100, 1e-3, [45, 90]), (64, 100, 1e-4, [])),
        ("efc", "domainnet", ("sgd", 64, 160, 0.1, [80, 120, 150]), (64, 100, 1e-4, [])),
        (
            "pass",
            "imagenet-subset",
            ("sgd", 64, 160, 0.1, [80, 120, 150]),
            (64, 100, 1e-3, [45, 90]),
        ),
    ],
)
def test_the_default_schedules(method, dataset, first, later):
    assert summary(method, 0, dataset) == first
    assert summary(method, 1, dataset) == ("adam", *later)


def test_pass_leaves_its_logits_undivided_on_imagenet_subset_alone():
    model = learner_class("pass").Options
    recipes = (model.recipe("resnet", name) for name in ("imagenet-subset", "cifar100"))
    assert [model(**recipe).temperature for recipe in recipes] == [1, 0.1]


def test_the_first_tasks_settings_leave_later_tasks_alone():
    given = {"first_epochs": 20, "first_lr": 0.5}
    assert summary("efc", 0, **given) == ("adam", 64, 20, 0.5, [9, 18])
    assert summary("efc", 1, **given) == summary("efc", 1)


def test_without_exemplars_a_mean_is_stored_once(data):
    options = SHORT | {"augmented_statistics": False}
    learner, stream = taught(toy_cell("il2a", data, options=options), tasks=1)
    _, images, labels = stream.train(0)
    mean = Frozen(learner.backbone)(images)[labels == 1].mean(dim=0)
    assert_close(teach(learner, stream, 1).means[1], mean)
    assert len(learner.memory) == 0
    assert learner.options.footnotes() == []


@torch.no_grad()
def test_statistics_see_the_same_augmented_views_through_any_network(data):
    learner, stream = taught(toy_cell("efc", data), tasks=0)
    task, network = task_of(learner, stream), learner.backbone
    features, plain = learner.task_features(task, network), Frozen(network)(task.images)
    assert torch.equal(learner.task_features(task, teacher(network)), features)
    assert not torch.allclose(features, plain, rtol=0.01)
    unaugmented = learner.task_features(task_of(learner, stream, augment=False), network)
    assert_close(unaugmented, plain, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("method", ["il2a", "efc"])
def test_exemplars_move_the_old_means_and_change_nothing_else(data, method):
    learner, stream = taught(toy_cell(method, data, options=SHORT | {"exemplars": 13}), tasks=1)
    old, mean, memory = teacher(learner.backbone), learner.means[1].clone(), learner.memory
    stored = memory.joined(task_of(learner, stream)).images.subset(
        np.flatnonzero(memory.labels == 1)
    )
    teach(learner, stream, 1)
    drift = Frozen(learner.backbone)(stored) - Frozen(old)(stored)
    assert (len(stored), memory.labels.bincount().tolist()) == (4, [2] * 6)
    assert_close(learner.means[1], mean + drift.mean(dim=0))
    assert "interpretation" in learner.options.footnotes()[0]

    without = taught(toy_cell(method, data, options=SHORT), tasks=2)[0].state_dict()
    state = learner.state_dict()
    differing = {name for name in state if not torch.equal(state[name], without[name])}
    assert differing == {"means", "memory._rows", "memory.labels"}


def test_fewer_exemplars_than_classes_are_refused():
    learner = learner_class("ssre")
    with pytest.raises(InputError, match="give 100 or more"):
        learner.check(learner.Options(exemplars=50), resnet_shape("resnet32", 32), [10] * 10)


@pytest.mark.parametrize("method", METHODS)
def test_classes_of_one_image_give_finite_scores(method, tmp_path):
    data = write_patterns(tmp_path, classes=4, train=1, test=1)
    (scores,) = run(toy_cell(method, data, options=SHORT)).scores().values()  # 2, 1 and 1 classes
    assert scores.isfinite().all()


@pytest.mark.acceptance
@pytest.mark.parametrize("method", METHODS)
def test_resnet18_with_fewer_images_than_features_gives_finite_scores(method, tmp_path):
    data = write_patterns(tmp_path, classes=4, train=2, test=1)
    (scores,) = run(toy_cell(method, data, 2, SHORT, backbone="resnet18")).scores().values()
    assert scores.isfinite().all()


@pytest.mark.acceptance
@pytest.mark.parametrize("method", METHODS)
def test_fifty_tasks_leave_a_finite_state(method, tmp_path):
    data = write_patterns(tmp_path, classes=51, train=2, test=1)
    learner, stream = taught(toy_cell(method, data, 50, SHORT))
    assert all(each.isfinite().all() for each in learner.state_dict().values())
    (scores,) = scores_of(learner, stream.tests[0].images).values()
    assert scores.shape == (2, 51)
    assert scores.isfinite().all()
