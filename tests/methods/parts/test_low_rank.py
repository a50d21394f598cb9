import pytest
import torch
from torch.testing import assert_close

from orch_methods.backbones.vit import ViT, timm_model
from orch_methods.parts.low_rank import Update, low_rank, merge, merged, summed
from tests.toys import TOY_VIT


def random_update(rank):
    a, b = torch.randn(6, 2, rank, 64) / 8, torch.randn(6, 2, 64, rank) / 8
    return Update(a, b, torch.rand(6, 2, 1, 1))


@pytest.mark.parametrize("names", ["qv", "kv"])
@torch.no_grad()
def test_merged_and_unmerged_both_equal_timm_with_changed_weights(names):
    torch.manual_seed(0)
    vit, timm = ViT(TOY_VIT, 32), timm_model(TOY_VIT, 32)
    old, new, images = random_update(3), random_update(2), torch.rand(2, 3, 32, 32)
    before = vit(images)
    for a, b, scale in (old, new):
        for block, changes in zip(timm.blocks, scale * b @ a, strict=True):
            for name, change in zip(names, changes, strict=True):
                block.attn.qkv.weight.chunk(3)["qkv".index(name)].add_(change)
    for tunings in (
        low_rank(names, old, new),
        low_rank(names, new, over=merge(vit, names, old)),
        merged(vit, names, summed([old, new])),
    ):
        assert_close(vit(images, tunings), timm(images), atol=1e-4, rtol=0)
    assert torch.equal(vit(images), before)
