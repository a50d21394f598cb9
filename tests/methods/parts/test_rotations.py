import torch

from orch_methods.parts.rotations import with_rotations


def test_label_4y_plus_r_is_class_y_after_r_quarter_turns():
    images = torch.arange(3 * 2 * 4 * 4.0).view(3, 2, 4, 4)
    turned, labels = with_rotations(images, torch.arange(3).flip(0))
    assert sorted(labels.tolist()) == list(range(12))
    for image, label in zip(turned, labels.tolist(), strict=True):
        assert torch.equal(image.rot90(-(label % 4), (1, 2)), images[2 - label // 4])
