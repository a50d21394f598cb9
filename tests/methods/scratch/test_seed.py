from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from orch_methods.conformance.toy import write_patterns
from orch_methods.parts.voting import separation
from tests.methods.lessons import scores_of, task_of, taught, teach
from tests.toys import toy_cell

RESNET32 = 466_256
GAUSSIAN = 64 + 64 * 65 // 2


def seed(data, tasks=4, **options):
    return toy_cell("seed", data, tasks, {"epochs": 1} | options)


def same(first, second):
    first, second = first.state_dict(), second.state_dict()
    return {name for name in first if torch.equal(first[name], second[name])}


def test_a_later_task_tunes_the_expert_that_separates_it_best_and_no_batch_statistic(data):
    learner, stream = taught(seed(data, experts=3), tasks=3)
    task, before = task_of(learner, stream), [deepcopy(each.network) for each in learner.experts]
    best = np.argmax([separation(*expert.gaussians(task)) for expert in learner.experts])
    teach(learner, stream, 1)
    for number, (expert, old) in enumerate(zip(learner.experts, before, strict=True)):
        kept = dict(old.named_buffers()).keys() - {"pixels"} if number == best else old.state_dict()
        assert same(expert.network, old) == set(kept)


def test_gaussians_come_from_plain_and_mirrored_images_in_the_network_as_it_ends_the_task(data):
    learner, stream = taught(seed(data, tasks=2, experts=1))
    (expert,), (_, images, labels) = learner.experts, stream.train(1)
    views = images.plain(np.flatnonzero(labels == 7))
    features = expert.network(torch.cat([views, views.flip(3)])).double()
    covariance = features.T.cov(correction=0)
    ridge = 1e-3 * covariance.diag().mean() * torch.eye(64)
    assert features.min() < 0
    assert_close(expert.means[0, 7], features.mean(dim=0), atol=1e-4, rtol=1e-4)
    assert_close(expert.factors[7] @ expert.factors[7].T, covariance + ridge, atol=1e-4, rtol=1e-4)


def test_an_unchanged_expert_never_sees_a_test_image_again(data):
    learner, stream = taught(seed(data), tasks=2)
    images, calls = stream.tests[0].images, []
    scores_of(learner, images)
    teach(learner, stream, 1)
    for expert in learner.experts:
        expert.network.register_forward_hook(lambda network, *_: calls.append(network))
    cached = scores_of(learner, images)
    assert len(calls) == 1
    assert_close(cached, scores_of(learner, images.subset(np.arange(len(images)))))


def test_five_experts_on_ten_tasks_of_ten_store_400_gaussians(tmp_path):
    cell = seed(write_patterns(tmp_path, classes=100, train=1, test=1), tasks=10, experts=5)
    learner, _ = taught(cell, tasks=0)
    assert sum(len(expert.factors) for expert in learner.experts) == 400
    learner.tasks_done = 2
    assert learner.stored_parameters() == 2 * RESNET32 + 30 * GAUSSIAN
    learner.tasks_done = 10
    assert learner.stored_parameters() == 5 * RESNET32 + 400 * GAUSSIAN


def test_shared_stages_are_stored_once_and_frozen_after_the_first_task(data):
    learner, stream = taught(seed(data, tasks=3, shared_stages=1), tasks=1)
    first = deepcopy(learner.experts[0].network)
    teach(learner, stream, 2)
    trunk = {name for name in first.state_dict() if name.startswith(("stem", "stages.0"))}
    assert all(trunk <= same(expert.network, first) for expert in learner.experts)
    shared = sum(each.numel() for name, each in first.named_parameters() if name in trunk)
    assert learner.stored_parameters() == 2 * RESNET32 - shared + (8 + 5) * GAUSSIAN


def test_exemplars_move_old_means_by_their_drift_and_leave_the_covariances(data):
    learner, stream = taught(seed(data, tasks=2, experts=1, exemplars=32), tasks=1)
    (expert,), (_, images, labels) = learner.experts, stream.train(0)
    views = images.plain(np.flatnonzero(labels == 2))  # all eight are in the memory
    mean, factor, before = (
        expert.means[0, 2].clone(),
        expert.factors[2].clone(),
        expert.network(views),
    )
    teach(learner, stream, 1)
    drift = (expert.network(views) - before).mean(dim=0)
    assert drift.abs().max() > 1e-3
    assert_close((expert.means[0, 2] - mean).float(), drift, atol=1e-4, rtol=1e-3)
    assert torch.equal(expert.factors[2], factor)
    assert learner.memory.labels.bincount().tolist() == [4] * 8


@pytest.mark.acceptance
@pytest.mark.parametrize("method", ["seed", "proceed"])
def test_fifty_tasks_of_one_image_each_give_finite_scores(method, tmp_path):
    data = write_patterns(tmp_path, classes=50, train=1, test=1)
    learner, stream = taught(toy_cell(method, data, 50, {"epochs": 1}))
    with torch.no_grad():
        scores = learner.score(stream.tests[0].images, learner.options)
    for each in (*scores.readouts.values(), *scores.task_aware.values()):
        assert each.shape == (1, 50)
        assert each.isfinite().all()
