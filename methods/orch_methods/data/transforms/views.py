"""The training and test transforms: batches of square views in [0, 1], from images of any size."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Resampling
from torch import Tensor

from orch_methods.data.transfer import to_device
from orch_methods.data.transforms.operations import recolour
from orch_methods.data.transforms.policies import augmix, autoaugment
from orch_methods.data.transforms.resize import crop_and_resize, resize_and_crop

VIT_AREA, SCRATCH_AREA = 0.05, 0.08  # the smallest share of an image in a resized crop
CROP_RATIO = (3 / 4, 4 / 3)
CROP_TRIES = 10
SMALL = 64  # pixels a side
BRIGHTNESS = 63 / 255
CUTOUT = 16  # pixels a side

Augmentation = Literal[
    "resized_crop", "basic", "strong", "autoaugment", "augmix", "padded_resized_crop"
]


def plain_views(images: list[np.ndarray], size: int, device: torch.device) -> Tensor:
    return squares(images, size, device, zoom=True) / 255


def squares(images: list[np.ndarray], size: int, device: torch.device, zoom: bool) -> Tensor:
    """Bicubic resize of the short side to `size` (256/224 of it with `zoom`); a centre crop."""
    shapes = np.array([image.shape[:2] for image in images])
    resized = (size * 256 // 224 if zoom else size) * shapes // shapes.min(axis=1, keepdims=True)
    corners = np.round((resized - size) / 2).astype(int)
    return resize_and_crop(images, resized, corners, size, Resampling.BICUBIC, device)


def augmented_views(
    images: list[np.ndarray],
    size: int,
    device: torch.device,
    random: np.random.Generator,
    augmentation: Augmentation = "resized_crop",
) -> Tensor:
    """A bilinear random resized crop of the full-size image, then the other steps."""
    smallest = VIT_AREA if augmentation == "resized_crop" else SCRATCH_AREA
    shapes = np.array([image.shape[:2] for image in images])
    corners, shapes = random_crops(shapes, random, smallest)
    crops = [
        image[top : top + height, left : left + width]
        for image, (top, left), (height, width) in zip(images, corners, shapes, strict=True)
    ]
    resized, origin = np.full_like(shapes, size), np.zeros_like(shapes)
    views = resize_and_crop(crops, resized, origin, size, Resampling.BILINEAR, device)
    return _after_the_crop(views, random, augmentation)


def padded_views(images: Tensor, random: np.random.Generator, augmentation: Augmentation) -> Tensor:
    """For small `squares`: a crop from within a black border, then the other steps."""
    count, size = len(images), images.shape[-1]
    border = size // 8
    padded = F.pad(images, (border,) * 4)
    if augmentation == "padded_resized_crop":
        crops = random_crops(np.full((count, 2), size + 2 * border), random, SCRATCH_AREA)
        views = crop_and_resize(padded, *crops, size)
    else:
        windows = padded.unfold(2, size, 1).unfold(3, size, 1)
        top, left = to_device(random.integers(2 * border + 1, size=(2, count)), images.device)
        views = windows[torch.arange(count, device=images.device), :, top, left]
    return _after_the_crop(views, random, augmentation)


def _after_the_crop(
    views: Tensor, random: np.random.Generator, augmentation: Augmentation
) -> Tensor:
    flip = to_device(random.random((len(views), 1, 1, 1)) < 0.5, views.device)
    views = torch.where(flip, views.flip(3), views)
    if augmentation not in ("resized_crop", "padded_resized_crop"):
        views = recolour(views, "Brightness", random.uniform(-BRIGHTNESS, BRIGHTNESS, len(views)))
    if augmentation in ("autoaugment", "strong"):
        views = autoaugment(views, random, "cifar10" if views.shape[-1] <= SMALL else "imagenet")
    if augmentation == "augmix":
        views = augmix(views, random)
    if augmentation in ("strong", "augmix"):
        views = cutout(views, random)
    return views / 255


def cutout(views: Tensor, random: np.random.Generator) -> Tensor:
    """A black square, at most half as wide as the view, whose centre is anywhere in it."""
    size = views.shape[-1]
    half = min(CUTOUT, size // 2) // 2
    offsets = np.arange(size) - random.integers(size, size=(2, len(views), 1, 1))
    rows, columns = to_device((-half <= offsets) & (offsets < half), views.device)
    hole: Tensor = rows[..., None] & columns[..., None, :]
    return views * ~hole


def random_crops(
    shapes: np.ndarray, random: np.random.Generator, smallest: float = VIT_AREA
) -> tuple[np.ndarray, np.ndarray]:
    """A (top, left) and a (height, width) for each image, by torchvision's distribution."""
    draws = (len(shapes), CROP_TRIES)
    area = shapes.prod(axis=1, keepdims=True) * random.uniform(smallest, 1, draws)
    ratio = np.exp(random.uniform(np.log(CROP_RATIO[0]), np.log(CROP_RATIO[1]), draws))
    tries = np.round(np.sqrt(np.stack([area / ratio, area * ratio], axis=2)))
    fits = ((tries > 0) & (tries <= shapes[:, None])).all(axis=2)
    found = fits.any(axis=1, keepdims=True)
    # When no try fits: the largest central crop with an allowed ratio.
    largest = np.minimum(shapes, np.round(shapes[:, ::-1] * (1 / CROP_RATIO[0], CROP_RATIO[1])))
    crops = np.where(found, tries[np.arange(len(shapes)), fits.argmax(axis=1)], largest).astype(int)
    return np.where(found, random.integers(shapes - crops + 1), (shapes - crops) // 2), crops
