"""Batches of square views in [0, 1], made on the device from images of any size.

Resizing is two matrix products whose rows are PIL's filters. Every image has its own matrices,
so one batched product crops, scales and flips them all, to within rounding of what PIL gives.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

CROP_AREA = (0.05, 1.0)
CROP_RATIO = (3 / 4, 4 / 3)
CROP_TRIES = 10
GROUP_PIXELS = 2**24  # bounds the padded float copy at 200 MB

Filter = Callable[[Tensor], Tensor]


def plain_views(images: list[np.ndarray], size: int, device: torch.device) -> Tensor:
    """The test transform: bicubic resize of the short side to 256/224 of `size`, centre crop."""
    shapes = np.array([image.shape[:2] for image in images])
    resized = size * 256 // 224 * shapes // shapes.min(axis=1, keepdims=True)
    step = shapes / resized
    start = np.round((resized - size) / 2) * step
    return _resample(images, np.stack([shapes, start, step], axis=2), size, _bicubic, device)


def augmented_views(
    images: list[np.ndarray], size: int, device: torch.device, random: np.random.Generator
) -> Tensor:
    """The training transform: bilinear random resized crop, and a flip half of the time."""
    corners, shapes = random_crops(np.array([image.shape[:2] for image in images]), random)
    crops = [
        image[top : top + height, left : left + width]
        for image, (top, left), (height, width) in zip(images, corners, shapes, strict=True)
    ]
    backwards = np.zeros(shapes.shape, bool)
    backwards[:, 1] = random.random(len(images)) < 0.5
    start, step = shapes * backwards, np.where(backwards, -shapes, shapes) / size
    return _resample(crops, np.stack([shapes, start, step], axis=2), size, _bilinear, device)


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


def _resample(
    images: list[np.ndarray], axes: np.ndarray, size: int, kernel: Filter, device: torch.device
) -> Tensor:
    """`axes` is images x (vertical, horizontal) x (length, start, step), in source pixels."""
    views = torch.empty(len(images), 3, size, size, device=device)
    for group in _alike(images):
        height, width = axes[group, :, 0].max(axis=0).astype(int)
        padded = torch.zeros(
            len(group), height, width, 3, dtype=torch.uint8, pin_memory=device.type == "cuda"
        )
        for slot, image in zip(padded.numpy(), (images[row] for row in group), strict=True):
            slot[: image.shape[0], : image.shape[1]] = image
        planes = padded.to(device, non_blocking=True).permute(0, 3, 1, 2).contiguous().float()
        vertical, horizontal = to_device(axes[group].astype(np.float32), device).unbind(1)
        # PIL goes across first, and rounds to 8 bits after each pass.
        across = _to_8_bits(planes.flatten(1, 2) @ _filters(horizontal, width, size, kernel).mT)
        down = _filters(vertical, height, size, kernel)[:, None] @ across.unflatten(1, (3, height))
        views[to_device(np.array(group), device)] = _to_8_bits(down)
    return views.div_(255)


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _alike(images: list[np.ndarray]) -> Iterator[list[int]]:
    """Group images by size, so that a large one does not pad all the others."""
    groups = defaultdict(list)
    for row, image in enumerate(images):
        groups[max(256, 1 << (max(image.shape) - 1).bit_length())].append(row)
    for side, rows in groups.items():
        most = max(1, GROUP_PIXELS // side**2)
        yield from (rows[start : start + most] for start in range(0, len(rows), most))


def _filters(axis: Tensor, padded: int, size: int, kernel: Filter) -> Tensor:
    """Weights of shape images x output pixels x source pixels."""
    length, start, step = axis[:, :, None, None].unbind(1)
    source = torch.arange(padded, device=axis.device) + 0.5
    centre = start + step * (torch.arange(size, device=axis.device)[:, None] + 0.5)
    # Shrinking widens the filter, which is what antialiases.
    weights = kernel((source - centre).abs_().div_(step.abs().clamp(min=1))).mul_(source < length)
    return weights.div_(weights.sum(dim=2, keepdim=True))


def _bilinear(distance: Tensor) -> Tensor:
    return (1 - distance).relu_()


def _bicubic(distance: Tensor) -> Tensor:
    """Keys' cubic with a = -1/2."""
    near, far = (1 - distance).relu_(), (2 - distance).relu_()
    return far * far * (far - 1) / 2 - near * near * (2 * near - 1)


def _to_8_bits(values: Tensor) -> Tensor:
    return values.add_(0.5).floor_().clamp_(0, 255)
