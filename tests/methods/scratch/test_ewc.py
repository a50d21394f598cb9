from copy import deepcopy

import numpy as np
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.general.finetune import FinetuneOptions
from orch_methods.scratch.ewc import EWCOptions
from orch_methods.training.protocol import learn
from tests.methods.lessons import task_of, taught
from tests.toys import toy_cell


def test_after_task_1_f_is_half_the_squared_gradient_and_the_penalty_is_flat_at_the_anchor(data):
    learner, stream = taught(toy_cell("ewc", data, options={"batch_size": 99}), tasks=0)
    learn(learner, task := task_of(learner, stream, augment=False))
    network = deepcopy(learner.network).train()
    logits = network(task.images.plain(task.random.numpy("fisher").permutation(24)), 1)
    F.cross_entropy(logits, logits.argmax(dim=1)).backward()
    gradient = torch.cat([each.grad.flatten() for each in network.backbone.parameters()])
    assert_close(learner.fisher, gradient**2 / 2, atol=1e-12, rtol=1e-4)

    anchor = learner.weights().detach()
    (penalty := learner.penalty(anchor)).backward()
    assert penalty == 0
    assert not any(each.grad.any() for each in learner.network.backbone.parameters())
    assert np.isclose(learner.penalty(anchor - 2).item(), 1e4 * learner.fisher.sum(), rtol=1e-3)


def test_its_defaults_are_finetunes_from_scratch():
    finetune = FinetuneOptions(**FinetuneOptions.recipe("resnet", "cifar100")).model_dump()
    assert finetune.items() <= EWCOptions().model_dump().items()
