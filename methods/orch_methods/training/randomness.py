"""Random streams that are named, not drawn in turn.

A stream depends only on its key, such as (seed, task, epoch, purpose). A result is then the same
whatever ran before it in the process, and after a resume. Draws are made on the CPU, so they are
the same on every device.
"""

import numpy as np
import torch

from orch_methods.hashing import digest


class Randomness:
    def __init__(self, *key: int | str) -> None:
        self._key = key

    def within(self, *key: int | str) -> "Randomness":
        return Randomness(*self._key, *key)

    def seed(self, *key: int | str) -> int:
        return int(digest(*self._key, *key), 16)

    def numpy(self, *key: int | str) -> np.random.Generator:
        return np.random.default_rng(self.seed(*key))

    def torch(self, *key: int | str) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed(*key))
