"""A split's images at full size, decoded once per machine."""

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from methods import cache
from methods.data.dataset import Split
from methods.data.example import Example
from methods.errors import InputError

VERSION = 1  # of `decode` and of the record layout
SHAPE_BYTES = 8  # a record is height and width as int32, then RGB rows
IN_FLIGHT = 64

T = TypeVar("T")


class Pixels:
    """Arrays of height x width x RGB. A split too large for the cache is decoded on demand."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self._records = None
        key, examples = f"{split.digest}-v{VERSION}", split.examples
        sizes = cache.kept(f"{key}-sizes", len(examples), _each(_record_size, examples))
        if sizes is not None:
            self._starts = np.concatenate([[0], sizes.cumsum()])
            self._records = cache.kept(f"{key}-pixels", self._starts[-1], _each(_record, examples))

    def __len__(self) -> int:
        return len(self.split.examples)

    def take(self, rows: np.ndarray) -> list[np.ndarray]:
        if self._records is None:
            return list(_each(decode, [self.split.examples[row] for row in rows]))
        records = (self._records[self._starts[row] : self._starts[row + 1]] for row in rows)
        return [
            record[SHAPE_BYTES:].reshape(*record[:SHAPE_BYTES].view(np.int32), 3)
            for record in records
        ]


def decode(example: Example) -> np.ndarray:
    """The image as a viewer shows it: upright, in 8-bit RGB, on white where it is transparent."""
    with _opened(example) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # converting would clip it to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.asarray(image.convert("RGB"))


@contextmanager
def _opened(example: Example) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(example.read())) as image:
            yield image
    except UnidentifiedImageError:
        raise InputError(f"cannot decode {example.name}: not a known image format") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot decode {example.name}: {error}") from None


def _record_size(example: Example) -> np.ndarray:
    with _opened(example) as image:
        return np.array([SHAPE_BYTES + 3 * image.width * image.height])


def _record(example: Example) -> np.ndarray:
    pixels = decode(example)
    return np.concatenate([np.array(pixels.shape[:2], np.int32).view(np.uint8), pixels.ravel()])


def _each(function: Callable[[Example], T], examples: Sequence[Example]) -> Iterator[T]:
    with ThreadPoolExecutor() as threads:
        for start in range(0, len(examples), IN_FLIGHT):
            yield from threads.map(function, examples[start : start + IN_FLIGHT])
