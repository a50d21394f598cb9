import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.errors import InputError
from orch_methods.general.icarl import ICaRL, ICaRLOptions
from orch_methods.training.frozen import evaluating, teacher
from tests.methods.lessons import scores_of, task_of, taught
from tests.toys import toy_cell


@pytest.mark.parametrize("family", ["vit", "resnet"])
def test_nme_is_the_nearest_mean_of_unit_exemplars_whatever_the_head(data, family):
    learner, stream = taught(toy_cell("icarl", data, family=family), tasks=2)
    exemplars = learner.memory.joined(task_of(learner, stream)).images.plain(np.arange(12))
    test = stream.tests[0].images
    with evaluating(learner):
        unit = F.normalize(learner.network.backbone(exemplars))
        queries = F.normalize(learner.network.backbone(test.plain(np.arange(len(test)))))
        for parameter in learner.network.head.parameters():
            parameter.zero_()
    assert learner.memory.labels.tolist() == sorted(2 * [*range(6)])
    distances = torch.cdist(queries, F.normalize(unit.view(6, 2, -1).mean(dim=1)))
    assert_close(scores_of(learner, test)["nme"], 1 - distances**2 / 2)


@pytest.mark.parametrize("weight", [0, 2])
def test_the_loss_is_plain_replay_and_kd(data, weight):
    learner, stream = taught(toy_cell("icarl", data, options={"kd_weight": weight}), tasks=1)
    task, previous = learner.memory.joined(task_of(learner, stream)), teacher(learner.network)
    images = task.images.plain(np.arange(len(task.images)))
    logits = learner.network(images, 2)
    entropy = torch.distributions.Categorical(logits=logits[:, :3] / 2).entropy().mean()
    expected = F.cross_entropy(logits, task.labels) + weight * entropy
    assert_close(learner.loss(task, previous, images, task.labels), expected)


@pytest.mark.parametrize(("exemplars", "advice"), [(0, "needs a memory"), (7, "give 8 or more")])
def test_a_class_without_exemplars_is_refused(exemplars, advice):
    with pytest.raises(InputError, match=advice):
        ICaRL.check(ICaRLOptions(exemplars=exemplars), None, (4, 4))
