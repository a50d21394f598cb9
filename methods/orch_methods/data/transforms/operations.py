"""The operations of AutoAugment and AugMix on 8-bit batches, with a magnitude for each image.

torchvision's own take one magnitude for a whole batch, so only those without any come from there.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from orch_methods.data.transfer import to_device

GEOMETRIC = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")


class Warp(NamedTuple):
    """How the geometric operations find a pixel, inside the image and outside it."""

    interpolation: str
    fill: int


def operate(images: Tensor, names: np.ndarray, magnitudes: np.ndarray, warp: Warp) -> Tensor:
    """Apply to each image the operation that is named for it, one call for each kind."""
    images = images.clone()
    kinds = np.where(np.isin(names, GEOMETRIC), "Warp", names)
    for kind in np.unique(kinds[kinds != "Identity"]):
        group = np.flatnonzero(kinds == kind)
        rows = to_device(group, images.device)
        if kind == "Warp":
            matrices = _matrices(names[group], magnitudes[group], images.shape[-1])
            images[rows] = _warp(images[rows], matrices, warp)
        else:
            images[rows] = recolour(images[rows], kind, magnitudes[group])
    return images


def recolour(images: Tensor, name: str, magnitudes: np.ndarray) -> Tensor:
    from torchvision.transforms.v2 import functional

    def each(values: np.ndarray, dtype: type = np.float32) -> Tensor:
        return to_device(values.astype(dtype)[:, None, None, None], images.device)

    match name:
        case "AutoContrast" | "Equalize" | "Invert":
            result: Tensor = getattr(functional, name.lower())(images)
            return result
        case "Posterize":  # keeps this many bits
            return images & each(256 - 2 ** (8 - magnitudes.round()), np.uint8)
        case "Solarize":
            return torch.where(images >= each(255 * magnitudes), ~images, images)
        case "Brightness":
            dull = images.new_zeros(())
        case "Color":
            dull = functional.rgb_to_grayscale(images)
        case "Contrast":
            dull = functional.rgb_to_grayscale(images).float().mean(dim=(2, 3), keepdim=True)
        case _:  # Sharpness: a 3x3 blur whose centre counts five times, inside the border
            dull = images.float()
            inner = dull[..., 1:-1, 1:-1]
            inner.copy_(((F.avg_pool2d(dull, 3, 1, divisor_override=1) + 4 * inner) / 13).round())
    return torch.lerp(dull.float(), images.float(), each(1 + magnitudes)).clamp_(0, 255).byte()


def _matrices(names: np.ndarray, magnitudes: np.ndarray, size: int) -> np.ndarray:
    """From a place in the result to its source, where the image spans -1 to 1."""
    shear_x, shear_y, right, down, degrees = (magnitudes * (names == name) for name in GEOMETRIC)
    right, down = (2 * np.trunc(fraction * size) / size for fraction in (right, down))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    # Shears leave the top left corner in place.
    rows = [[cos, shear_x - sin, shear_x - right], [shear_y + sin, cos, shear_y - down]]
    return np.array(rows, np.float32).transpose(2, 0, 1).copy()


def _warp(images: Tensor, matrices: np.ndarray, warp: Warp) -> Tensor:
    grid = F.affine_grid(to_device(matrices, images.device), [*images.shape], align_corners=False)
    moved = F.grid_sample(images.float() - warp.fill, grid, warp.interpolation, align_corners=False)
    return (moved + warp.fill).round_().byte()
