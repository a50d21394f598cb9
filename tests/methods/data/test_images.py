from typing import get_args

import numpy as np
import pytest
import torch

from orch_methods.conformance.toy import CPU, Toy, write_patterns
from orch_methods.data import resident
from orch_methods.data.pixels import Pixels
from orch_methods.data.transforms.views import Augmentation
from orch_methods.training.stream import Stream


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return Toy("finetune", "vit", write_patterns(tmp_path_factory.mktemp("patterns")))


def first_task(toy, size, device=CPU):
    return Stream(toy.cell(backbone="resnet32", image_size=size), device).train(0).images


@pytest.mark.parametrize("size", [16, 72])
@pytest.mark.parametrize("augmentation", get_args(Augmentation))
def test_each_image_gets_its_own_draw_from_the_given_generator_alone(toy, size, augmentation):
    images, positions = first_task(toy, size), np.zeros(12, int)
    before, state = images.plain(positions), torch.get_rng_state()
    views, again = (
        images.augmented(positions, np.random.default_rng(0), augmentation) for _ in "12"
    )
    assert views.shape == before.shape
    assert 0 <= views.min() < views.max() <= 1
    assert len(views.unique(dim=0)) >= 11
    assert torch.equal(views, again)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(before, images.plain(positions))


@pytest.mark.parametrize("augmentation", get_args(Augmentation))
def test_no_augmentation_reads_a_value_back_from_the_device(toy, augmentation):
    images = first_task(toy, 16, torch.device("meta"))  # whose tensors have no values to read
    views = images.augmented(np.arange(240) % 24, np.random.default_rng(0), augmentation)
    assert views.is_meta


@pytest.mark.parametrize("size", [16, 32])
def test_small_images_are_read_once_unless_they_pass_the_limit(toy, size, monkeypatch):
    def views(images):
        positions, random = np.array([5, 0, 5]), np.random.default_rng(0)
        return torch.cat([images.plain(positions), images.augmented(positions, random, "strong")])

    held = first_task(toy, size)
    expected = views(held)
    with monkeypatch.context() as patch:
        patch.delattr(Pixels, "take")
        assert torch.equal(views(held), expected)
    monkeypatch.setattr(resident, "LIMIT", 0)
    monkeypatch.delattr(resident.Resident, "_held")
    assert torch.equal(views(first_task(toy, size)), expected)
