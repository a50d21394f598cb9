"""Small data, cells and specs for tests. Nothing here needs a network."""

import io

import torch

from orch_methods.conformance.toy import BACKBONES, CPU, Toy, write_patterns
from orch_methods.data.sources.patterns import pattern as toy_image
from orch_methods.registry import learner_class

__all__ = ["CPU", "toy_image"]

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TOY_VIT = BACKBONES["vit"][0]  # timm's smallest ViT: 6 blocks, 64 wide


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write_folder(root, names=("train", "test"), **sizes):
    write_patterns(root, **sizes)
    for usual, name in zip(("train", "test"), names, strict=True):
        (root / usual).rename(root / name)
    return root


def toy_cell(method, data, tasks=3, options=None, family=None, **settings):
    family = family or learner_class(method).backbones[0]
    return Toy(method, family, data).cell(tasks, options, **settings)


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
