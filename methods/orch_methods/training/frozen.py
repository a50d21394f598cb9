"""Work on un-augmented images that need be done only once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from orch_methods import cache
from orch_methods.data.images import Images
from orch_methods.data.transfer import to_device

Network = Callable[[Tensor], Tensor]


def teacher[ModuleT: nn.Module](module: ModuleT) -> ModuleT:
    """A copy that neither learns nor updates its statistics."""
    return deepcopy(module).requires_grad_(False).eval()


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No gradients, dropout or batch statistics; afterwards each part is in its former mode."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part, training in modes.items():
            part.training = training


class Frozen:
    """A network that will not change again, and its outputs on the images that it has seen.

    With `after`, the network reads that one's outputs instead of images. Outputs are held in
    memory if they are one vector an image, and otherwise on disk. Past the cache's budget they
    are computed each time.
    """

    def __init__(self, network: Network, after: "Frozen | None" = None) -> None:
        self.network, self._after = torch.no_grad()(network), after
        self._held: WeakKeyDictionary[Images, np.ndarray | None] = WeakKeyDictionary()

    def __call__(self, images: Images) -> Tensor:
        return torch.cat([self.take(images, positions) for positions in images.batches()])

    def take(self, images: Images, positions: np.ndarray) -> Tensor:
        if images not in self._held:
            self._held[images] = self._hold(images)
        if (held := self._held[images]) is None:
            return self._compute(images, positions)
        return to_device(held[positions], images.device)

    def _hold(self, images: Images) -> np.ndarray | None:
        chunks = self._chunks(images)
        first = next(chunks)
        if first.ndim == 2:
            return np.concatenate([first, *chunks])
        return cache.scratch(len(images), chain([first], chunks))

    def _chunks(self, images: Images) -> Iterator[np.ndarray]:
        return (self._compute(images, batch).cpu().numpy() for batch in images.batches())

    def _compute(self, images: Images, positions: np.ndarray) -> Tensor:
        after = self._after
        return self.network(after.take(images, positions) if after else images.plain(positions))
