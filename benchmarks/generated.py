"""Generated stand-ins with the counts and image sizes of two benchmarks, for timing."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from orch_methods.data.sources.patterns import pattern

GRAIN = 4  # pixels; noise this coarse gives a JPEG about the weight of a photograph


class Shape(NamedTuple):
    train: int
    test: int
    """Images of a class."""
    sides: tuple[int, int]
    suffix: str


IMAGENET_R = Shape(120, 30, (250, 750), "jpg")
CIFAR_100 = Shape(500, 100, (32, 32), "png")


def write(folder: Path, classes: int, shape: Shape) -> Path:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        list(processes.map(partial(_write_class, folder, shape), range(classes)))
    return folder


def _write_class(folder: Path, shape: Shape, label: int) -> None:
    random = np.random.default_rng(label)
    for number in range(shape.train + shape.test):
        width, height = random.integers(*shape.sides, 2, endpoint=True).tolist()
        coarse = np.asarray(pattern(label, number).resize((width // GRAIN, height // GRAIN)))
        grainy = (coarse + random.normal(0, 30, coarse.shape)).clip(0, 255).astype(np.uint8)
        split = folder / ("train" if number < shape.train else "test") / f"{label:03}"
        split.mkdir(parents=True, exist_ok=True)
        Image.fromarray(grainy).resize((width, height)).save(split / f"{number}.{shape.suffix}")
