"""A split of small images, kept on the device."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from orch_methods.data.pixels import Pixels
from orch_methods.data.transfer import to_device
from orch_methods.data.transforms.uneven import OnHost
from orch_methods.data.transforms.views import squares

LIMIT = 2**31  # bytes; TinyImageNet's training split takes 1.2 GB
AT_ONCE = 256  # images


class Resident:
    """Each image as a whole 8-bit square. A split past the limit is resized on each read."""

    def __init__(self, pixels: Pixels, size: int, device: torch.device) -> None:
        self.pixels, self.size, self.device = pixels, size, device

    def take(self, rows: np.ndarray) -> Tensor:
        if 3 * self.size**2 * len(self.pixels) > LIMIT:
            return self._read(rows)
        return self._held.index_select(0, to_device(rows, self.device)).permute(0, 3, 1, 2)

    @cached_property
    def _held(self) -> Tensor:
        rows = np.arange(len(self.pixels))
        held = torch.empty(
            len(rows), self.size, self.size, 3, dtype=torch.uint8, device=self.device
        )
        for start in range(0, len(rows), AT_ONCE):
            part = slice(start, start + AT_ONCE)
            held[part] = self._read(rows[part]).permute(0, 2, 3, 1)
        return held

    def _read(self, rows: np.ndarray) -> Tensor:
        images = self.pixels.take(rows)
        if all(image.shape[:2] == (self.size, self.size) for image in images):
            return to_device(np.stack(images), self.device).permute(0, 3, 1, 2)
        return squares(OnHost(images, self.device), self.size, zoom=False)
