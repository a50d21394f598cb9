"""The images that a learner is handed. They carry no labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from orch_methods.data.pixels import Pixels
from orch_methods.data.resident import Resident
from orch_methods.data.transforms.views import (
    SMALL,
    Augmentation,
    augmented_views,
    padded_views,
    plain_views,
)


@dataclass(frozen=True, eq=False)
class Images:
    """Some `rows` of one split. Methods that take `positions` count within those rows."""

    _resident: Resident
    rows: np.ndarray
    zoom: bool = True
    """Whether the test view leaves out the border. A ResNet sees the whole of a small image."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        return self._resident.size

    @property
    def device(self) -> torch.device:
        return self._resident.device

    @property
    def _pixels(self) -> Pixels:
        return self._resident.pixels

    def plain(self, positions: np.ndarray) -> Tensor:
        if not self.zoom:
            return self._resident.take(self.rows[positions]) / 255
        images = self._pixels.take(self.rows[positions])
        return plain_views(images, self.size, self.device)

    def augmented(
        self,
        positions: np.ndarray,
        random: np.random.Generator,
        augmentation: Augmentation = "resized_crop",
    ) -> Tensor:
        if self.size <= SMALL and augmentation != "resized_crop":
            return padded_views(self._resident.take(self.rows[positions]), random, augmentation)
        images = self._pixels.take(self.rows[positions])
        return augmented_views(images, self.size, self.device, random, augmentation)

    def subset(self, positions: np.ndarray) -> "Images":
        return replace(self, rows=self.rows[positions])

    def batches(self) -> Iterator[np.ndarray]:
        """All positions, in batches for inference."""
        pixels = 2**24 if self.device.type == "cuda" else 2**19  # fill a GPU; stay in a CPU's cache
        return in_batches(np.arange(len(self)), max(1, pixels // self.size**2))

    def _whole_split(self) -> "Images":
        """For the feature cache only."""
        return replace(self, rows=np.arange(len(self._pixels)))


def in_batches(positions: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (positions[start : start + size] for start in range(0, len(positions), size))
