"""Small data, cells and specs for tests. Nothing here needs a network."""

import io

import numpy as np
import torch
from PIL import Image

from methods.cell import Cell
from methods.data.source import Source
from methods.data.tasks import Scenario
from methods.registry import learner_class

CPU = torch.device("cpu")
TOY_VIT = "test_vit.untrained"  # timm's smallest ViT: 6 blocks, 64 wide
TOY_OPTIONS = {
    "god": {"epochs": 2, "batch_size": 16, "shared_layers": 3, "projection_dim": 128},
    "finetune": {"epochs": 2, "batch_size": 16, "lr": 1e-4},
    "simplecil": {},
}


def toy_image(label, number, noise=60):
    """A class is a 2x2 pattern of colours. Each image adds noise and has its own size."""
    pattern = np.random.default_rng(label).integers(256, size=(2, 2, 3))
    random = np.random.default_rng([label, number])
    pattern = (pattern + random.normal(0, noise, pattern.shape)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pattern).resize(tuple(random.integers(24, 48, 2)), Image.BILINEAR)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write_folder(root, classes=8, train=8, test=6, names=("train", "test"), noise=60):
    for split, numbers in zip(names, (range(train), range(train, train + test)), strict=True):
        for label in range(classes):
            folder = root / split / f"class{label:02}"
            folder.mkdir(parents=True, exist_ok=True)
            for number in numbers:
                toy_image(label, number, noise).save(folder / f"{number:03}.png")
    return root


def toy_cell(method, data, tasks=3, options=None, **settings):
    model = learner_class(method).Options
    defaults = {
        "options": model(**TOY_OPTIONS[method] | (options or {})),
        "dataset": Source(name="toy", path=data),
        "scenario": Scenario(tasks=tasks),
        "seed": 1993,
        "order_seed": 1993,
        "backbone": TOY_VIT,
        "image_size": 32,
    }
    return Cell(method=method, **defaults | settings)


def toy_spec(data, experiments, more=""):
    """`experiments` starts on line 13."""
    return f"""\
name: toy
datasets:
  toy:
    path: {data}
defaults:
  dataset: toy
  tasks: 2
  backbone: {TOY_VIT}
  image_size: 32
  params:
    all: {{epochs: 2, batch_size: 16, shared_layers: 3, projection_dim: 128}}
experiments:
  {experiments}
{more}
"""
