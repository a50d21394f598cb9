"""PIL's resize for a batch of images that all differ in size."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from PIL.Image import Resampling
from torch import Tensor

from orch_methods.data.transfer import to_device
from orch_methods.data.transforms.uneven import OnHost, Uneven

GROUP_PIXELS = 2**24  # bounds the padded float copy at 200 MB


def resize_and_crop(
    images: Uneven, resized: np.ndarray, corners: np.ndarray, size: int, kernel: Resampling
) -> Tensor:
    """Scale each image to its (height, width), and cut a square at its (top, left), in 8 bits."""
    if not (isinstance(images, OnHost) and images.device.type == "cpu"):
        return by_matrix_products(images, resized, corners, size, kernel)
    each = zip(images.arrays, resized.tolist(), corners.tolist(), strict=True)
    views = [
        np.asarray(Image.fromarray(image).resize((w, h), kernel).crop((x, y, x + size, y + size)))
        for image, (h, w), (y, x) in each
    ]
    return to_device(np.stack(views), images.device).permute(0, 3, 1, 2)


def by_matrix_products(
    images: Uneven, resized: np.ndarray, corners: np.ndarray, size: int, kernel: Resampling
) -> Tensor:
    """The same to within rounding, batched for a GPU. On a CPU it is slower than PIL."""
    shapes, device = images.shapes, images.device
    axes = np.stack([0 * shapes, shapes, corners, shapes / resized], axis=2, dtype=np.float32)
    views = torch.empty(len(shapes), 3, size, size, dtype=torch.uint8, device=device)
    for group in _alike(shapes):
        planes = images.take(group).padded().permute(0, 3, 1, 2)
        views[to_device(group, device)] = _resample(planes, axes[group], size, kernel)
    return views


def crop_and_resize(images: Tensor, corners: np.ndarray, shapes: np.ndarray, size: int) -> Tensor:
    """For a batch on the device: cut out each (height, width) at its (top, left), and scale it."""
    axes = np.stack([corners, shapes, 0 * shapes, shapes / size], axis=2, dtype=np.float32)
    return _resample(images, axes, size, Resampling.BILINEAR)


def _resample(images: Tensor, axes: np.ndarray, size: int, kernel: Resampling) -> Tensor:
    """Each image gets two matrices whose rows are PIL's filters, one for each axis.

    An axis is the source's start and length, the output's start, and the step between its pixels.
    """
    planes, (height, width) = images.contiguous().float(), images.shape[2:]
    vertical, horizontal = to_device(axes, images.device).unbind(1)
    # PIL rounds to 8 bits after each pass.
    across = _to_8_bits(planes.flatten(1, 2) @ _filters(horizontal, width, size, kernel).mT)
    down = _filters(vertical, height, size, kernel)[:, None] @ across.unflatten(1, (3, height))
    return _to_8_bits(down).byte()


def _alike(shapes: np.ndarray) -> Iterator[np.ndarray]:
    """Group images by size, so that a large one does not pad all the others."""
    sides = 2 ** np.ceil(np.log2(shapes.max(axis=1).clip(min=256)))
    for side in np.unique(sides):
        rows, most = np.flatnonzero(sides == side), max(1, int(GROUP_PIXELS // side**2))
        yield from (rows[start : start + most] for start in range(0, len(rows), most))


def _filters(axis: Tensor, padded: int, size: int, kernel: Resampling) -> Tensor:
    """Weights of shape images x output pixels x source pixels."""
    start, length, corner, step = axis[:, :, None, None].unbind(1)
    source = torch.arange(padded, device=axis.device) + 0.5 - start
    centre = step * (corner + torch.arange(size, device=axis.device)[:, None] + 0.5)
    distance = (source - centre).abs() / step.clamp(min=1)  # a wider filter antialiases
    weights = (1 - distance).relu()
    if kernel == Resampling.BICUBIC:  # Keys' cubic with a = -1/2
        near, far = weights, (2 - distance).relu()
        weights = far * far * (far - 1) / 2 - near * near * (2 * near - 1)
    weights = weights * ((source > 0) & (source < length))
    return weights / weights.sum(dim=2, keepdim=True)


def _to_8_bits(values: Tensor) -> Tensor:
    return values.add_(0.5).floor_().clamp_(0, 255)
