"""Generated images for dry runs and checks: a class is a 2x2 pattern of colours."""

import io
from functools import partial

import numpy as np
from PIL import Image

from orch_methods.data.sources.example import Example, Listing

CLASSES, TRAIN_PER_CLASS, TEST_PER_CLASS = 200, 20, 10


def pattern(label: int, number: int, noise: float = 60) -> Image.Image:
    """Each image adds noise to its class's colours, and has its own size."""
    colours = np.random.default_rng(label).integers(256, size=(2, 2, 3))
    random = np.random.default_rng([label, number])
    pixels = (colours + random.normal(0, noise, colours.shape)).clip(0, 255).astype(np.uint8)
    width, height = random.integers(24, 48, 2).tolist()
    return Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)


def list_patterns() -> Listing:
    numbers = range(TRAIN_PER_CLASS + TEST_PER_CLASS)
    return {
        "train": partial(_examples, numbers[:TRAIN_PER_CLASS]),
        "test": partial(_examples, numbers[TRAIN_PER_CLASS:]),
    }


def _examples(numbers: range) -> list[Example]:
    return [
        Example(label, f"pattern {label}/{number}", None, partial(_encoded, label, number))
        for label in range(CLASSES)
        for number in numbers
    ]


def _encoded(label: int, number: int) -> bytes:
    buffer = io.BytesIO()
    pattern(label, number, noise=30).save(buffer, "PPM")
    return buffer.getvalue()
