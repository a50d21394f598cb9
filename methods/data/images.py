"""The images that a learner is handed. They carry no labels."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from methods.data.pixels import Pixels
from methods.data.views import augmented_views, plain_views


class Images:
    """Some `rows` of one split. Methods that take `positions` count within those rows."""

    def __init__(self, pixels: Pixels, rows: np.ndarray, size: int, device: torch.device) -> None:
        self._pixels, self.rows, self.size, self.device = pixels, rows, size, device

    def __len__(self) -> int:
        return len(self.rows)

    def plain(self, positions: np.ndarray) -> Tensor:
        return plain_views(self._pixels.take(self.rows[positions]), self.size, self.device)

    def augmented(self, positions: np.ndarray, random: np.random.Generator) -> Tensor:
        images = self._pixels.take(self.rows[positions])
        return augmented_views(images, self.size, self.device, random)

    def batches(self) -> Iterator[np.ndarray]:
        """All positions, in batches for inference."""
        pixels = 2**24 if self.device.type == "cuda" else 2**19  # fill a GPU; stay in a CPU's cache
        return in_batches(np.arange(len(self)), max(1, pixels // self.size**2))

    def _whole_split(self) -> "tuple[str, Images]":
        """For the feature cache only: the split's hash, and all of its images."""
        rows = np.arange(len(self._pixels))
        return self._pixels.split.digest, Images(self._pixels, rows, self.size, self.device)


def in_batches(positions: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (positions[start : start + size] for start in range(0, len(positions), size))
