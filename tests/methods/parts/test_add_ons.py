from copy import deepcopy

import pytest
import timm
import torch
from torch import nn
from torch.testing import assert_close

from orch_methods.backbones import vit as vit_module
from orch_methods.backbones.vit import ViT
from orch_methods.parts.add_ons import Adapters, DeepPrompts, ScaleAndShift
from tests.toys import TOY_VIT


def seeded():
    return torch.Generator().manual_seed(0)


IMAGES = torch.rand(3, 3, 32, 32, generator=seeded())
ADD_ONS = {
    "adapter": lambda vit: Adapters(vit, 8, 0.1, 0.5, seeded()),
    "ssf": lambda vit: ScaleAndShift(vit, seeded()),
    "vpt": lambda vit: DeepPrompts(vit, 2),
}


@pytest.fixture(
    params=[{}, {"init_values": 0.5, "reg_tokens": 2, "qk_norm": True, "pre_norm": True}],
    ids=["plain", "layer scale and registers"],
)
def networks(request, monkeypatch):
    """Our ViT, and timm's own with the same weights."""
    torch.manual_seed(0)
    model = timm.create_model("test_vit", num_classes=0, img_size=32, **request.param).eval()
    monkeypatch.setattr(vit_module, "timm_model", lambda name, size: deepcopy(model))
    return ViT(TOY_VIT, 32), model


def scrambled(kind, vit):
    add_on, generator = ADD_ONS[kind](vit).eval(), seeded()
    for parameter in add_on.parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    return add_on


def embedded(model):
    return model.norm_pre(model._pos_embed(model.patch_embed(IMAGES)))


def test_an_adapter_reads_the_stream_itself_and_adds_beside_the_mlp(networks):
    vit, model = networks
    add_on, x = scrambled("adapter", vit), embedded(model)
    for block, adapter in zip(model.blocks, add_on.adapters, strict=True):
        u = x + block.ls1(block.attn(block.norm1(x)))
        x = u + block.ls2(block.mlp(block.norm2(u))) + 0.1 * adapter.up(adapter.down(u).relu())
    assert_close(vit(IMAGES, add_on.tunings()), model.norm(x)[:, 0])


def test_deep_prompts_are_tokens_that_each_block_gains_and_loses(networks):
    vit, model = networks
    add_on, x = scrambled("vpt", vit), embedded(model)
    for block, prompt in zip(model.blocks, add_on.prompts, strict=True):
        x = block(torch.cat([x, prompt.expand(3, -1, -1)], dim=1))[:, :-2]
    assert_close(vit(IMAGES, add_on.tunings()), model.norm(x)[:, 0])


def test_scale_and_shift_equals_folding_them_into_the_weights(networks):
    vit, model = networks
    add_on, layers = scrambled("ssf", vit), [model.patch_embed.proj]
    for block in model.blocks:
        attn, mlp = block.attn, block.mlp
        layers += [block.norm1, attn.qkv, attn.proj, block.norm2, mlp.fc1, mlp.fc2]
    layers.append(model.norm)
    widths = [len(layer.weight) for layer in layers]
    scales, shifts = (torch.cat([*each]).split(widths) for each in (add_on.scales, add_on.shifts))
    for layer, scale, shift in zip(layers, scales, shifts, strict=True):
        layer.weight = nn.Parameter((layer.weight.movedim(0, -1) * scale).movedim(-1, 0))
        bias = 0 if layer.bias is None else layer.bias
        layer.bias = nn.Parameter(bias * scale + shift)
    assert_close(vit(IMAGES, add_on.tunings()), model(IMAGES))


def test_new_adapters_change_nothing(networks):
    vit, _ = networks
    assert torch.equal(vit(IMAGES, ADD_ONS["adapter"](vit).tunings()), vit(IMAGES))


@pytest.mark.parametrize("kind", ADD_ONS)
def test_the_vit_is_as_it_was_after_a_pass_and_after_a_failed_one(kind, networks):
    vit, _ = networks
    add_on, before = scrambled(kind, vit), vit(IMAGES)
    assert not torch.allclose(vit(IMAGES, add_on.tunings()), before)
    with pytest.raises(RuntimeError, match="channels"):
        vit(IMAGES[:, :2], add_on.tunings())
    assert torch.equal(vit(IMAGES), before)


@pytest.mark.parametrize("kind", ADD_ONS)
def test_every_parameter_gets_a_gradient_in_bfloat16(kind):
    vit = ViT(TOY_VIT, 32, torch.bfloat16)
    add_on = scrambled(kind, vit)
    vit(IMAGES, add_on.tunings())[:, 0].sum().backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in add_on.parameters())
