from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from orch_methods.backbones.resnet import ResNet
from orch_methods.scratch.ssre import fold_batch_norms, side_branches
from orch_methods.training.frozen import teacher
from tests.methods.lessons import taught, teach
from tests.toys import toy_cell


@pytest.fixture
def lesson(data):
    return taught(toy_cell("ssre", data, options={"epochs": 1}), tasks=1)


@torch.no_grad()
def test_neither_adding_branches_nor_merging_them_changes_the_features():
    torch.manual_seed(0)
    backbone, images = ResNet("resnet32", 17).eval(), torch.rand(2, 3, 17, 17)
    before = backbone(images)
    with side_branches(backbone) as kernels:
        assert torch.equal(backbone(images), before)
        for kernel in kernels:
            kernel.normal_(std=0.05)
        expanded = backbone(images)
    assert (expanded - before).norm() > 0.05 * before.norm()
    assert (backbone(images) - expanded).norm() < 1e-5 * expanded.norm()


@torch.no_grad()
def test_folding_batch_norms_keeps_the_features():
    torch.manual_seed(0)
    backbone, images = ResNet("resnet32", 16), torch.rand(4, 3, 16, 16)
    for block in backbone.blocks:
        block.bn1.weight.normal_()
    backbone(images)  # moves the running statistics
    before = backbone.eval()(images)
    fold_batch_norms(backbone)
    assert (backbone(images) - before).norm() < 1e-5 * before.norm()


def test_after_task_1_no_batch_norm_scales_a_side_branch(lesson):
    for block in lesson[0].backbone.blocks:
        for norm in (block.bn1, block.bn2):
            x = torch.randn(1, norm.num_features, 1, 1)
            assert torch.allclose(norm(x) - norm(0 * x), x, atol=1e-5)


def test_a_later_task_changes_only_the_centres_of_the_blocks_kernels(lesson):
    learner, stream = lesson
    before = deepcopy(learner.backbone.state_dict())
    centre = F.pad(torch.ones(1, 1), (1, 1, 1, 1)).bool()
    for name, after in teach(learner, stream, 1).backbone.state_dict().items():
        changed = after != before[name]
        if ".conv" in name:
            assert torch.equal(changed.any(dim=(0, 1)), centre), name
        else:
            assert not changed.any(), name


@pytest.mark.parametrize("similarity", [0, 1])
def test_an_image_like_an_old_class_only_distils_and_an_unlike_one_only_learns(lesson, similarity):
    learner, stream = lesson
    image, old = stream.train(1).images.plain(np.arange(1)), teacher(learner.backbone)
    learner.means[0], learner.means[1:] = similarity * old(image), 0

    def loss(label, shift):
        torch.manual_seed(0)
        return learner.loss(lambda x: old(x) + shift, image, torch.tensor([label])).item()

    assert (loss(3, 0) == pytest.approx(loss(4, 0), abs=1e-3)) == similarity
    assert loss(3, 100) - loss(3, 0) == pytest.approx(0.01 * 800 * similarity, abs=1e-3)
