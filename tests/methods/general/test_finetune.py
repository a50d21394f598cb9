from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.backbones.vit import timm_model
from tests.methods.lessons import scores_of, task_of, taught, teach
from tests.toys import TOY_VIT, toy_cell


def test_it_equals_plain_sgd_on_timms_model(data):
    cell = toy_cell("finetune", data, options={"batch_size": 99, "weight_decay": 0.5})
    learner, stream = taught(cell, tasks=0)
    vit = timm_model(TOY_VIT, 32)
    rows = learner.network.head.weight(3).detach()
    weight, bias = torch.zeros(0, 64), torch.zeros(0)
    for decay in (5e-4, 0.5, 0.5):
        task = task_of(learner, stream, augment=False)
        weight = torch.cat([weight.detach(), rows[task.classes]]).requires_grad_()
        bias = torch.cat([bias.detach(), torch.zeros(len(task.classes))]).requires_grad_()
        sgd = torch.optim.SGD([*vit.parameters(), weight, bias], 1e-4, 0.9, weight_decay=decay)
        images, old = task.images.plain(np.arange(len(task.images))), task.classes.start
        for _ in range(2):
            sgd.zero_grad()
            logits = F.linear(vit(images), weight, bias)
            F.cross_entropy(logits[:, old:], task.labels - old).backward()
            sgd.step()
        learner.learn(task)
        learner.tasks_done += 1
    expected = F.linear(vit(images), weight, bias)
    assert_close(scores_of(learner, task.images)["linear"], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("options", "stays"),
    [
        ({"weight_decay": 0}, True),
        ({"weight_decay": 0, "loss_over": "all"}, False),
        ({"weight_decay": 0.5}, False),
        ({"weight_decay": 0.5, "freeze_old_rows": True}, True),
        ({"freeze_old_rows": True, "exemplars": 8}, False),
    ],
)
def test_old_rows_move_only_under_weight_decay_or_a_loss_over_all_classes(data, options, stays):
    learner, stream = taught(toy_cell("finetune", data, options=options), tasks=1)
    before = learner.network.head.weight(1)
    teach(learner, stream, 1)
    assert torch.equal(learner.network.head.weight(1), before) == stays


def test_the_baselines_are_one_run_in_task_1(data):
    learners = [
        taught(toy_cell(method, data, family="resnet"), tasks=1)[0]
        for method in ("finetune", "joint", "lwf", "ewc")
    ]
    for other in learners[1:]:
        assert_close(other.network.state_dict(), learners[0].network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(("method", "weight"), [("lwf", "kd_weight"), ("ewc", "penalty_weight")])
def test_without_its_penalty_a_method_is_finetune(data, method, weight):
    plain, _ = taught(toy_cell("finetune", data, 2, family="resnet"))
    other, _ = taught(toy_cell(method, data, 2, {weight: 0}, family="resnet"))
    assert_close(other.network.state_dict(), plain.network.state_dict(), atol=0, rtol=0)


def test_its_ids_on_a_vit_are_pinned():
    assert toy_cell("finetune", Path()).id == "b4fe5bab162d073b"
