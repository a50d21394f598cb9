"""Tasks as DataLoaders that decode and transform each image each time."""

import io
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from orch_methods.cell import Cell
from orch_methods.data.sources.dataset import Split, open_dataset
from orch_methods.data.tasks import class_order

# On a CPU, processes would only take the trainer's cores. Forking starts them soonest.
LOADERS: dict[str, dict[str, Any]] = {"cuda": {"num_workers": 8, "multiprocessing_context": "fork"}}


def vit_transforms(size: int) -> tuple[Any, Any]:
    bicubic = transforms.InterpolationMode.BICUBIC
    train = [transforms.RandomResizedCrop(size, (0.05, 1)), transforms.RandomHorizontalFlip()]
    test = [transforms.Resize(size * 256 // 224, bicubic), transforms.CenterCrop(size)]
    return tuple(transforms.Compose([*steps, transforms.ToTensor()]) for steps in (train, test))


class Tasks:
    def __init__(self, cell: Cell, device: torch.device) -> None:
        self.dataset, self.device = open_dataset(cell.dataset), device
        sizes = cell.scenario.sizes(len(self.dataset.classes))
        self.classes = [range(*ends) for ends in pairwise([0, *accumulate(sizes)])]
        self._arrival = np.argsort(class_order(sum(sizes), cell.order_seed))

    def loader(
        self, split: Split, classes: range, transform: Any, batch_size: int, shuffle: bool = False
    ) -> Callable[[], Iterator[tuple[Tensor, Tensor]]]:
        pairs = zip(split.examples, self._arrival[split.labels].tolist(), strict=True)
        files = _Files([(each.read(), y) for each, y in pairs if y in classes], transform)
        loader = DataLoader(files, batch_size, shuffle, **LOADERS.get(self.device.type, {}))
        return lambda: ((x.to(self.device), y.to(self.device)) for x, y in loader)


class _Files(Dataset[tuple[Tensor, int]]):
    def __init__(self, examples: list[tuple[bytes, int]], transform: Any) -> None:
        self.examples, self.transform = examples, transform

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        encoded, label = self.examples[index]
        return self.transform(Image.open(io.BytesIO(encoded)).convert("RGB")), label
