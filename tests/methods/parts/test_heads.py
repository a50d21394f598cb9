from typing import get_args

import pytest
import torch
from torch.testing import assert_close

from orch_methods.parts.heads import CosineHead, GrowingHead, Start
from orch_methods.training.randomness import Randomness

SIZES = (3, 2, 4)
FEATURES = torch.randn(5, 400, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("start", get_args(Start))
@pytest.mark.parametrize("bias", [True, False])
def test_growing_leaves_old_logits_as_they_were(start, bias):
    head = GrowingHead(400, SIZES, Randomness(0), start, bias=bias, rows_per_class=4)
    logits = head(FEATURES, 3)
    assert_close(logits, torch.cat([part(FEATURES) for part in head.parts], dim=1))
    assert_close(head(FEATURES, 2), logits[:, :20])
    assert_close(head(FEATURES, 2, first=1), logits[:, 12:20])


def test_each_start_has_its_deviation():
    deviations = {
        "uniform": 1 / 20,
        "pytorch": 1 / 20 / 3**0.5,
        "truncated_normal": 0.02,
        "small_normal": 1e-3,
    }
    for start, deviation in deviations.items():
        head = GrowingHead(400, SIZES, Randomness(0), start)
        assert head.weight(3).std().item() == pytest.approx(deviation, rel=0.05)
        assert head.bias(3).any() == (start == "pytorch")


def test_only_the_trainable_parts_take_a_gradient():
    head = CosineHead(400, SIZES, Randomness(0))
    trainable = head.trainable(2, first=1)
    head(FEATURES, 2).sum().backward()
    assert {id(each) for each in head.parameters() if each.grad is not None} == {
        id(each) for each in trainable
    }
    assert len(trainable) == 2


def test_cosine_logits_ignore_the_length_of_a_feature():
    head = CosineHead(400, SIZES, Randomness(0))
    assert_close(head(7 * FEATURES, 3), head(FEATURES, 3))
    assert_close(head(head.weight(3), 3).diagonal(), torch.ones(9))
