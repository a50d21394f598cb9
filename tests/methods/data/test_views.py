import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import ks_2samp
from torchvision import transforms
from torchvision.transforms import functional

from methods.data.resize import by_matrix_products
from methods.data.views import augmented_views, plain_views, random_crops
from tests.toys import CPU

shapes = st.lists(st.tuples(st.integers(4, 600), st.integers(4, 600)), min_size=1, max_size=4)
sizes = st.sampled_from([32, 112, 224])


def noise(shapes):
    random = np.random.default_rng(0)
    return [random.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]


@given(shapes, sizes)
def test_plain_views_are_torchvisions_resize_and_centre_crop(shapes, size):
    images = noise(shapes)
    for view, image in zip(plain_views(images, size, CPU), images, strict=True):
        resized = functional.resize(Image.fromarray(image), int(256 / 224 * size), Image.BICUBIC)
        assert torch.equal(view, functional.to_tensor(functional.center_crop(resized, size)))


@given(shapes, sizes, st.integers(0, 99))
def test_augmented_views_are_torchvisions_resized_crop_and_flip(shapes, size, seed):
    images, replay = noise(shapes), np.random.default_rng(seed)
    views = augmented_views(images, size, CPU, np.random.default_rng(seed))
    corners, crops = random_crops(np.array(shapes), replay)
    flips = replay.random(len(images)) < 0.5
    for view, image, corner, crop, flip in zip(views, images, corners, crops, flips, strict=True):
        expected = functional.resized_crop(Image.fromarray(image), *corner, *crop, [size, size])
        assert torch.equal(view, functional.to_tensor(expected).flip([2] if flip else []))


@pytest.mark.parametrize("kernel", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
@given(shapes, sizes, st.integers(0, 99))
def test_the_gpus_batched_resize_is_pils_to_within_rounding(kernel, shapes, size, seed):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    images, random = noise(shapes), np.random.default_rng(seed)
    resized = random.integers(size, 2 * size, (len(images), 2))
    corners = random.integers(resized - size + 1)
    views = by_matrix_products(images, resized, corners, size, kernel, device).cpu()
    for view, image, (height, width), corner in zip(views, images, resized, corners, strict=True):
        # Across, then down. Pillow 13 turns that round for tall images, which moves its clipping.
        across = Image.fromarray(image).resize((width, len(image)), kernel)
        expected = functional.crop(across.resize((width, height), kernel), *corner, size, size)
        levels = (view.float() - functional.pil_to_tensor(expected)).abs()
        assert levels.max() <= 2  # a rounding in each of the two passes
        assert levels.mean() < 0.1


@pytest.mark.parametrize("shape", [(32, 32), (300, 200), (10, 400), (400, 10)])
def test_crops_follow_torchvisions_distribution(shape):
    torch.manual_seed(0)
    draw, image = transforms.RandomResizedCrop.get_params, torch.empty(3, *shape)
    theirs = np.array([draw(image, (0.05, 1), (3 / 4, 4 / 3)) for _ in range(2000)])
    ours = np.hstack(random_crops(np.tile(shape, (2000, 1)), np.random.default_rng(0)))
    assert ks_2samp(ours, theirs).pvalue.min() > 0.001
