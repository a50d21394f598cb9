from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orch_methods.backbones.vit import timm_model
from orch_methods.parts.subspace import principal_projector
from orch_methods.pretrained.lora_drs import LoRADRSOptions, augmented_triplet_loss
from tests.methods.changes import changed_by_a_task
from tests.methods.lessons import task_of, taught
from tests.toys import TOY_VIT, toy_cell


@given(st.lists(st.integers(0, 2), min_size=1, max_size=6), st.integers(0, 2), st.floats(0, 2))
def test_the_triplet_loss_equals_one_worked_out_image_by_image(labels, old_classes, margin):
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(len(labels), 5, generator=generator, requires_grad=True)
    old, labels = torch.randn(old_classes, 5, generator=generator), torch.tensor(labels)
    units, each = F.normalize(features.detach()), []
    for unit, label in zip(units, labels, strict=True):
        positive = max((unit - same).norm() for same in units[labels == label])
        others = [(unit - other).norm() for other in units[labels != label]] or [positive + margin]
        negative = min(others + [(unit - prototype).norm() for prototype in F.normalize(old)])
        each.append(max(0, float(positive - negative + margin)))
    loss = augmented_triplet_loss(features, labels, old, margin)
    assert loss.item() == pytest.approx(np.mean(each), abs=1e-5)
    assert torch.autograd.grad(loss, features)[0].abs().max() < 10


def test_the_space_comes_from_the_network_with_old_loras_subtracted(data):
    learner, stream = taught(toy_cell("lora_drs", data, options={"lr": 0.02}), tasks=1)
    task, timm = task_of(learner, stream, augment=False), timm_model(TOY_VIT, 32)
    lora, inputs = learner.loras.each[0], []
    for block, change in zip(timm.blocks, (lora.b @ lora.a).detach(), strict=True):
        block.attn.qkv.weight.data[64:] -= change.flatten(0, 1)
        block.norm1.register_forward_hook(lambda _, __, x: inputs.append(x.detach().flatten(0, 1)))
    timm(task.images.plain(np.arange(24)))
    expected = principal_projector(torch.stack([x.T @ x for x in inputs]), 0.99)
    assert_close(learner.drift_resistant_space(task), expected, atol=1e-4, rtol=0)


def test_a_later_task_moves_only_its_own_lora_and_only_within_its_space(data):
    learner, stream = taught(toy_cell("lora_drs", data, options={"energy": 0.9}), tasks=1)
    lora, old = learner.loras.each[1], learner.prototypes[:3].clone()
    a, b = lora.a.detach().clone(), lora.b.detach().clone()
    assert ((b != 0).sum(dim=2) == 1).all()
    projector = learner.drift_resistant_space(task_of(learner, stream))[:, None]
    outside = torch.eye(64) - projector * projector.diagonal(0, 2, 3).sum(2)[..., None, None]
    changed = changed_by_a_task(learner, stream)
    assert changed == {"loras.tasks.1.a", "loras.tasks.1.b", "prototypes"}
    assert torch.equal(learner.prototypes[:3], old)
    for step in (lora.a - a, (lora.b - b).mT):
        assert (step @ outside).norm() < 1e-3 * step.norm()


def test_on_imagenet_r_task_1_stops_part_of_the_way_through_the_schedule():
    options = LoRADRSOptions(**LoRADRSOptions.recipe("vit", "imagenet-r"))
    first, later = (options.stage(SimpleNamespace(index=index)) for index in (0, 1))
    assert (first.epochs, later.epochs) == (40, 50)
    assert first.decay(39) == later.decay(39) == pytest.approx(0.3567, abs=1e-3)
