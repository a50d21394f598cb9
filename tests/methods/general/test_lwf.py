import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.training.frozen import evaluating
from orch_methods.training.loop import train
from tests.methods.lessons import task_of, taught
from tests.toys import toy_cell


@pytest.mark.parametrize(("family", "weight"), [("vit", 3), ("resnet", 1)])
def test_the_teacher_stays_the_previous_network_while_the_student_moves(data, family, weight):
    learner, stream = taught(toy_cell("lwf", data, family=family), tasks=1)
    network, task = learner.network.train(), task_of(learner, stream)
    images = task.images.plain(np.arange(len(task.images)))
    with evaluating(network):
        targets = (network(images, 1) / 2).softmax(dim=1)
    loss = learner.loss(task)
    train(task, learner.options.stage(task), network.trainable(2), loss)
    with torch.no_grad():
        old, new = network(images, 2).split(3, dim=1)
        kd = -(targets * (old / 2).log_softmax(dim=1)).sum(dim=1).mean()
        assert_close(loss(images, task.labels), F.cross_entropy(new, task.labels - 3) + weight * kd)
