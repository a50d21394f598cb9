"""Moving arrays to the device, and whether they may stay there."""

import numpy as np
import torch
from torch import Tensor

KEPT_FREE = 3 / 4  # of a GPU's memory: for the steps, and for other cells


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def has_room(device: torch.device, size: float) -> bool:
    """Whether this is a GPU that can spare `size` bytes. No result may depend on the answer."""
    if device.type != "cuda":
        return False
    free, total = torch.cuda.mem_get_info(device)
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return bool(free + reusable - size >= KEPT_FREE * total)
