import numpy as np
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from methods.backbones.vit import timm_model
from tests.methods.lessons import scores_of, task_of, taught, teach
from tests.toys import TOY_VIT, toy_cell


def test_it_equals_plain_sgd_on_timms_model(data):
    cell = toy_cell("finetune", data, options={"batch_size": 99, "weight_decay": 0.5})
    learner, stream = taught(cell, tasks=0)
    vit = timm_model(TOY_VIT, 32)
    rows = torch.cat([head.weight for head in learner.heads]).detach()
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


def test_old_rows_move_only_under_a_loss_over_all_classes(data):
    for loss_over, stays in (("new", True), ("all", False)):
        options = {"weight_decay": 0, "loss_over": loss_over}
        learner, stream = taught(toy_cell("finetune", data, options=options), tasks=1)
        before = learner.heads[0].weight.clone()
        teach(learner, stream, 1)
        assert torch.equal(learner.heads[0].weight, before) == stays
