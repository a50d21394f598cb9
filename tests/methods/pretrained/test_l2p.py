import numpy as np
import pytest
import torch
from torch.testing import assert_close

from orch_methods.backbones.vit import timm_model
from orch_methods.parts.geometry import cosines
from tests.methods.lessons import scores_of, taught
from tests.toys import TOY_VIT, toy_cell


def test_scores_are_those_of_timm_with_each_images_own_prompts(data):
    learner, stream = taught(toy_cell("l2p", data, options={"prompt_length": 3}), tasks=1)
    timm, images = timm_model(TOY_VIT, 32), stream.tests[0].images
    views = images.plain(np.arange(len(images)))
    chosen = cosines(timm(views), learner.keys).topk(2).indices
    prompts = learner.prompts[chosen].flatten(1, 2) + timm.pos_embed[:, :1]
    x = timm._pos_embed(timm.patch_embed(views))
    outputs = timm.norm(timm.blocks(torch.cat([x[:, :1], prompts, x[:, 1:]], dim=1)))
    expected = learner.head(outputs[:, 1:7].mean(dim=1), 1)
    assert_close(scores_of(learner, images)["linear"], expected)


@pytest.mark.parametrize(("train_vote", "chosen"), [(True, [0, 1]), (False, [0, 1, 2])])
def test_only_chosen_prompts_and_keys_learn_and_keys_only_from_matching(data, train_vote, chosen):
    learner, _ = taught(toy_cell("l2p", data, options={"train_vote": train_vote}), tasks=0)
    learner.keys.data = torch.eye(4, 64)
    query = torch.tensor([[4.0, 3, 0, 0], [4, 3, 0, 0], [4, 0, 3, 0]]) @ torch.eye(4, 64)
    features, penalty = learner.training_pass(0, torch.randn(3, 5, 64), query)
    features[:, 0].sum().backward()
    assert learner.keys.grad is None
    penalty.backward()
    for parameter in (learner.prompts, learner.keys):
        assert parameter.grad.flatten(1).any(dim=1).nonzero().flatten().tolist() == chosen
    assert penalty.item() == pytest.approx(-0.1 * (1.2 if train_vote else 1.4))
