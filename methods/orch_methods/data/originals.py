"""Some rows of a split at full size, kept on a GPU that has room once they are used again."""

from functools import cached_property

import numpy as np
import torch

from orch_methods.data.pixels import IN_FLIGHT, Pixels
from orch_methods.data.transfer import has_room
from orch_methods.data.transforms.uneven import OnDevice, OnHost, Uneven


class Originals:
    def __init__(self, pixels: Pixels, rows: np.ndarray, device: torch.device) -> None:
        self._pixels, self._rows, self._device = pixels, rows, device
        self._taken = 0

    def take(self, positions: np.ndarray) -> Uneven:
        self._taken += len(rows := self._rows[positions])
        if self._taken > len(self._rows) and self._held:
            return self._held.take(positions)
        return OnHost(self._pixels.take(rows), self._device)

    @cached_property
    def _held(self) -> OnDevice | None:
        sizes = self._pixels.sizes(self._rows)
        if sizes is None or not has_room(self._device, total := sizes.sum() + sizes.max()):
            return None
        flat = torch.empty(total, dtype=torch.uint8, device=self._device)
        starts, shapes = sizes.cumsum() - sizes, np.empty((len(sizes), 2), int)
        for first in range(0, len(sizes), IN_FLIGHT):
            for n, image in enumerate(self._pixels.take(self._rows[first:][:IN_FLIGHT]), first):
                flat[starts[n] :][: image.size] = torch.tensor(image.ravel(), device=self._device)
                shapes[n] = image.shape[:2]
        return OnDevice(flat, starts, 3 * shapes[:, 1], shapes)
