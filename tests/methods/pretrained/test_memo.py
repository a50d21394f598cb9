import numpy as np
import pytest
import torch

from orch_methods.backbones.vit import timm_model
from tests.methods.lessons import taught, teach
from tests.toys import TOY_VIT, toy_cell


@pytest.mark.parametrize("start", ["pretrained", "random"])
def test_before_training_trunk_and_branch_are_the_plain_vit_unless_footnoted(data, start):
    learner, stream = taught(toy_cell("memo", data, options={"first_branch": start}), tasks=0)
    images = stream.tests[0].images.plain(np.arange(4))
    same = torch.allclose(learner.embed(images, 1), timm_model(TOY_VIT, 32)(images), atol=1e-4)
    assert same == (start == "pretrained") == (not learner.options.footnotes())


def test_the_trunk_trains_in_task_1_and_a_branch_is_one_block(data):
    learner, stream = taught(toy_cell("memo", data), tasks=0)
    vit, size = timm_model(TOY_VIT, 32), lambda module: sum(p.numel() for p in module.parameters())
    assert size(learner) == size(vit) + 2 * (size(vit.blocks[-1]) + size(vit.norm))
    teach(learner, stream, 1)
    assert not torch.equal(learner.trunk.model.pos_embed, vit.pos_embed)
