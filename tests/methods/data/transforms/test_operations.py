import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torchvision.transforms import AugMix, AutoAugment, AutoAugmentPolicy, InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

from orch_methods.data.transforms import policies
from orch_methods.data.transforms.operations import GEOMETRIC, Warp, operate
from orch_methods.data.transforms.policies import AUGMIX, AUTOAUGMENT, augmix, autoaugment


def pictures(count, size=32):
    generator = torch.Generator().manual_seed(0)
    coarse = torch.rand(count, 3, 6, 6, generator=generator)
    return (30 + 180 * torch.nn.functional.interpolate(coarse, size, mode="bilinear")).byte()


@pytest.mark.parametrize("warp", [Warp("nearest", 128), Warp("bilinear", 0)])
def test_a_mixed_batch_is_torchvisions_operations_image_by_image(warp):
    random = np.random.default_rng(0)
    names = random.permutation(np.repeat([*AUTOAUGMENT, "Identity"], 4))
    magnitudes = np.array([random.uniform(*sorted(AUTOAUGMENT.get(n, (0, 0)))) for n in names])
    magnitudes = policies._signed(names, magnitudes, random)
    images = pictures(len(names))
    views = operate(images, names, magnitudes, warp)
    for view, image, name, magnitude in zip(views, images, names, magnitudes, strict=True):
        units = {"TranslateX": 32, "TranslateY": 32, "Solarize": 255}.get(name, 1)
        magnitude = round(magnitude) if name == "Posterize" else float(magnitude * units)
        mode, fill = InterpolationMode(warp.interpolation), [warp.fill] if warp.fill else None
        levels = (view.float() - _apply_op(image, name, magnitude, mode, fill)).abs()
        assert (levels > 1).float().mean() <= (0.002 if name in GEOMETRIC else 0), name


@pytest.mark.parametrize(("ours", "theirs"), [(AUTOAUGMENT, AutoAugment()), (AUGMIX, AugMix())])
def test_magnitudes_span_torchvisions_ranges(ours, theirs):
    space = theirs._augmentation_space(10, (1, 1))
    assert set(ours) == set(space)
    for name, (magnitudes, signed) in space.items():
        ends = magnitudes.flatten()[[0, -1]] / (255 if name == "Solarize" else 1)
        assert ours[name] == pytest.approx(ends.tolist())
        assert signed == (name in GEOMETRIC + policies.ENHANCING)


@pytest.mark.parametrize("policy", ["cifar10", "imagenet", "augmix"])
def test_the_images_of_one_batch_are_spread_like_torchvisions_single_draws(policy):
    torch.manual_seed(0)
    images, random = pictures(1, 18).repeat(400, 1, 1, 1), np.random.default_rng(0)
    if policy == "augmix":
        ours, draw = augmix(images, policies.draw_augmix(400, random)), AugMix()
    else:
        ours = autoaugment(images, policies.draw_autoaugment(400, random, policy))
        draw = AutoAugment(AutoAugmentPolicy(policy), fill=[128])
    theirs = torch.stack([draw(image) for image in images])
    changes = [(views.float() - images).square().mean(dim=(1, 2, 3)) for views in (ours, theirs)]
    assert ks_2samp(*(change.sqrt().round() for change in changes)).pvalue > 0.01
