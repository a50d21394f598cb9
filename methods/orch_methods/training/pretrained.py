"""A cell's backbone, and an untouched twin of it that no method can reach."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from orch_methods import cache, identity
from orch_methods.backbones.meddling import refuse_patches
from orch_methods.backbones.resnet import ResNet
from orch_methods.backbones.vit import ViT
from orch_methods.backbones.weights import family, fetch, is_untrained, weights_digest
from orch_methods.data.images import Images
from orch_methods.training.frozen import Frozen, Held
from orch_methods.training.randomness import Randomness
from orch_methods.training.record import environment

if TYPE_CHECKING:
    from orch_methods.cell import Cell


class Pretrained(Frozen):
    """The backbone's features before any change. A ViT's serve every cell on this machine.

    A split is embedded whole and in its own order, so that not even rounding depends on which cell
    came first. The network is loaded only if the cache lacks them.
    """

    def __init__(self, cell: "Cell", device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(self._embed)
        self._cell, self._device, self._dtype = cell, device, dtype
        if not is_untrained(cell.backbone):
            fetch(cell.backbone)
        self.weights = weights_digest(cell.backbone)

    def new_backbone(self) -> ResNet | ViT:
        """On the CPU. It leaves torch's generators as they were."""
        cell, kind = self._cell, ResNet if family(self._cell.backbone) == "resnet" else ViT
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(Randomness(cell.seed).seed("backbone"))
            backbone = kind(cell.backbone, cell.image_size, self._dtype)
        if weights_digest(cell.backbone) != self.weights:
            raise RuntimeError(f"the weights of {cell.backbone} changed during the run; run again")
        refuse_patches(backbone)
        return backbone

    @cached_property
    def _twin(self) -> ResNet | ViT:
        return self.new_backbone().requires_grad_(False).eval().to(self._device)

    def _embed(self, images: Tensor) -> Tensor:
        return self._twin.forward(images)

    def _hold(self, images: Images) -> Held:
        cell, features = self._cell, None
        if family(cell.backbone) == "vit" and type(images) is Images:
            network = cell.backbone, self.weights, environment(self._device, self._dtype)
            key = identity.of_features(images._pixels.key, (images.size, images.zoom), network)
            whole = images._whole_split()
            features = cache.kept(f"{key}-features", len(whole), self._vouched_for(whole))
        return super()._hold(images) if features is None else features[images.rows]

    def _vouched_for(self, images: Images) -> Iterator[np.ndarray]:
        refuse_patches(self._twin)
        yield from (self._compute(images, each).cpu().numpy() for each in images.batches())
        images._pixels.check_unchanged()
