"""The training and test transforms: batches of square views in [0, 1], from images of any size."""

from typing import Literal

import numpy as np
import torch
from PIL.Image import Resampling
from torch import Tensor

from methods.data.resize import resize_and_crop
from methods.data.transfer import to_device

CROP_AREA = (0.05, 1.0)
CROP_RATIO = (3 / 4, 4 / 3)
CROP_TRIES = 10
SMALL = 64  # pixels a side

Augmentation = Literal["resized_crop"]


def plain_views(
    images: list[np.ndarray], size: int, device: torch.device, zoom: bool = True
) -> Tensor:
    """Bicubic resize of the short side to `size` (256/224 of it with `zoom`); a centre crop."""
    shapes = np.array([image.shape[:2] for image in images])
    resized = (size * 256 // 224 if zoom else size) * shapes // shapes.min(axis=1, keepdims=True)
    corners = np.round((resized - size) / 2).astype(int)
    return resize_and_crop(images, resized, corners, size, Resampling.BICUBIC, device) / 255


def augmented_views(
    images: list[np.ndarray],
    size: int,
    device: torch.device,
    random: np.random.Generator,
    augmentation: Augmentation = "resized_crop",
) -> Tensor:
    """Bilinear random resized crop, then a flip half of the time."""
    corners, shapes = random_crops(np.array([image.shape[:2] for image in images]), random)
    crops = [
        image[top : top + height, left : left + width]
        for image, (top, left), (height, width) in zip(images, corners, shapes, strict=True)
    ]
    resized, origin = np.full_like(shapes, size), np.zeros_like(shapes)
    views = resize_and_crop(crops, resized, origin, size, Resampling.BILINEAR, device)
    flip = to_device(random.random((len(images), 1, 1, 1)) < 0.5, device)
    return torch.where(flip, views.flip(3), views) / 255


def random_crops(shapes: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A (top, left) and a (height, width) for each image, by torchvision's distribution."""
    draws = (len(shapes), CROP_TRIES)
    area = shapes.prod(axis=1, keepdims=True) * random.uniform(*CROP_AREA, draws)
    ratio = np.exp(random.uniform(np.log(CROP_RATIO[0]), np.log(CROP_RATIO[1]), draws))
    tries = np.round(np.sqrt(np.stack([area / ratio, area * ratio], axis=2)))
    fits = ((tries > 0) & (tries <= shapes[:, None])).all(axis=2)
    found = fits.any(axis=1, keepdims=True)
    # When no try fits: the largest central crop with an allowed ratio.
    largest = np.minimum(shapes, np.round(shapes[:, ::-1] * (1 / CROP_RATIO[0], CROP_RATIO[1])))
    crops = np.where(found, tries[np.arange(len(shapes)), fits.argmax(axis=1)], largest).astype(int)
    return np.where(found, random.integers(shapes - crops + 1), (shapes - crops) // 2), crops
