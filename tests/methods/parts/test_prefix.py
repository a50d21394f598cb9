import torch
from torch.testing import assert_close

from orch_methods.backbones.vit import ViT
from orch_methods.parts.prefix import CompensatedPrefix, Prefix
from tests.toys import TOY_VIT


def test_a_prefix_acts_as_tokens_that_have_those_keys_and_values():
    block = ViT(TOY_VIT, 32).blocks[0]
    x, extra = torch.randn(3, 5, 64), torch.randn(3, 2, 64)
    _, keys, values = block.attn.qkv(block.norm1(extra)).chunk(3, dim=2)
    expected = block(torch.cat([x, extra], dim=1))[:, :5]
    assert_close(block(x, tuning=Prefix(torch.stack([keys, values], dim=1))), expected)


def test_compensated_weights_sum_to_1_and_the_tokens_keep_theirs():
    torch.manual_seed(0)
    q, k = torch.randn(3, 2, 5, 16), torch.randn(3, 2, 4 + 5, 16)
    weights = CompensatedPrefix(torch.zeros(2, 4, 32)).weights(q, k)
    assert_close(weights[..., :4].sum(dim=-1), torch.ones(3, 2, 5))
    assert_close(weights[..., 4:], (q @ k.mT / 4).softmax(dim=-1)[..., 4:])
