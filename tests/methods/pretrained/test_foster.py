from copy import deepcopy

import torch
from torch.testing import assert_close

from orch_methods.parts.distillation import kd_loss
from orch_methods.pretrained.foster import balanced_kd, class_weights
from tests.methods.lessons import taught, teach
from tests.toys import toy_cell

STUDENT, TEACHER = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))


def test_equal_counts_give_plain_kd():
    weights = class_weights(torch.tensor([7, 7, 7]), 0.97)
    assert_close(weights, torch.ones(3))
    assert_close(balanced_kd(STUDENT, TEACHER, weights, 2), kd_loss(STUDENT, TEACHER))


def test_rare_classes_weigh_more_and_the_targets_still_sum_to_1():
    weights = class_weights(torch.tensor([1, 2, 2]), 0.5)
    assert_close(weights, torch.tensor([9, 6, 6]) / 7)
    targets = (TEACHER / 2).softmax(dim=1) * weights
    targets /= targets.sum(dim=1, keepdim=True)
    expected = -(targets * (STUDENT / 2).log_softmax(dim=1)).sum(dim=1).mean()
    assert_close(balanced_kd(STUDENT, TEACHER, weights, 2), expected)


def test_each_task_boosts_the_previous_student_and_the_last_is_not_compressed(data):
    learner, stream = taught(toy_cell("foster", data), tasks=1)
    for compressed in (True, False):
        before = deepcopy(learner.student.backbone)
        teach(learner, stream, 1)
        frozen, booster = learner.pair.networks
        assert_close(frozen.state_dict(), before.state_dict(), atol=0, rtol=0)
        start = before.model.pos_embed
        assert not torch.equal(booster.model.pos_embed, start)
        assert torch.equal(learner.student.backbone.model.pos_embed, start) != compressed
