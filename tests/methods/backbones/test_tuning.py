import pytest
import torch
from torch.testing import assert_close

from orch_methods.backbones.tuning import Tuning
from orch_methods.backbones.vit import ViT, timm_model

# Plain; with registers, layer scale and no position for the class token; with a first LayerNorm.
VITS = [
    ("test_vit", 32),
    ("vit_small_patch14_reg4_dinov2", 28),
    ("vit_xsmall_patch16_clip_224", 32),
]


@pytest.mark.parametrize(("architecture", "size"), VITS)
@torch.no_grad()
def test_idle_tunings_change_nothing_and_a_prompt_enters_as_the_class_token_does(
    architecture, size
):
    vit, images = ViT(f"{architecture}.untrained", size), torch.rand(2, 3, size, size)
    idle, expected = [Tuning()] * len(vit.blocks), vit(images)
    for blocks in (0, 2, len(idle)):
        assert_close(vit(images, idle[:blocks]), expected)
    tokens = vit.tokens(images, stop=0)
    assert_close(vit.with_prompts(tokens[:, 1:], vit.model.cls_token.expand(2, 1, -1)), tokens)


def test_several_outputs_are_averaged_after_the_final_norm():
    images = torch.rand(2, 3, 32, 32)
    expected = timm_model("test_vit.untrained", 32).forward_features(images)[:, :3].mean(dim=1)
    vit = ViT("test_vit.untrained", 32)
    assert_close(vit.features(vit.tokens(images, stop=0), 0, outputs=3), expected)
