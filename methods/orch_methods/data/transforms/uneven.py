"""Batches of images that differ in size: rows x columns x RGB, in 8 bits."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from orch_methods.data.transfer import to_device


class OnHost:
    def __init__(self, arrays: list[np.ndarray], device: torch.device) -> None:
        self.arrays, self.device = arrays, device
        self.shapes = np.array([array.shape[:2] for array in arrays])

    def take(self, positions: np.ndarray) -> "OnHost":
        return OnHost([self.arrays[position] for position in positions], self.device)

    def cropped(self, corners: np.ndarray, shapes: np.ndarray) -> "OnHost":
        crops = zip(self.arrays, corners, shapes, strict=True)
        return OnHost([each[y : y + h, x : x + w] for each, (y, x), (h, w) in crops], self.device)

    def padded(self) -> Tensor:
        """On the device, each in the top left corner of one size. The rest holds anything."""
        shape, pinned = (len(self.arrays), *self.shapes.max(axis=0), 3), self.device.type == "cuda"
        padded = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        for slot, array in zip(padded.numpy(), self.arrays, strict=True):
            slot[: array.shape[0], : array.shape[1]] = array
        return padded.to(self.device, non_blocking=True)


@dataclass(frozen=True)
class OnDevice:
    """The same, as windows on one run of bytes, so the host does nothing for single images."""

    flat: Tensor
    """It goes on for at least the widest row after the last image."""
    starts: np.ndarray
    strides: np.ndarray
    """Bytes from one row to the next."""
    shapes: np.ndarray

    @property
    def device(self) -> torch.device:
        return self.flat.device

    def take(self, positions: np.ndarray) -> "OnDevice":
        return OnDevice(
            self.flat, self.starts[positions], self.strides[positions], self.shapes[positions]
        )

    def cropped(self, corners: np.ndarray, shapes: np.ndarray) -> "OnDevice":
        top, left = corners.T
        return replace(self, starts=self.starts + top * self.strides + 3 * left, shapes=shapes)

    def padded(self) -> Tensor:
        height, width = self.shapes.max(axis=0).tolist()
        rows = np.minimum(np.arange(height), self.shapes[:, :1] - 1)
        starts = to_device(self.starts[:, None] + rows * self.strides[:, None], self.device)
        return self.flat.unfold(0, 3 * width, 1)[starts].view(-1, height, width, 3)


Uneven = OnHost | OnDevice
