"""CIFAR's Python batches. They are pickles, read here without running anything that they name."""

import io
import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from orch_methods.data.sources.example import Example, Listing
from orch_methods.errors import InputError

CIFAR10 = {"train": [f"data_batch_{n}" for n in range(1, 6)], "test": ["test_batch"]}
CIFAR100 = {"train": ["train"], "test": ["test"]}
PPM_HEADER = b"P6 32 32 255\n"
PLANES = 3, 32 * 32  # a row of a batch is all of red, then green, then blue


def list_cifar(root: Path) -> Listing | None:
    for batches in (CIFAR10, CIFAR100):
        if (root / batches["train"][0]).is_file():
            return {split: partial(_examples, root, names) for split, names in batches.items()}
    return None


def _examples(root: Path, names: list[str]) -> list[Example]:
    return [
        Example(label, f"{file}, row {row}", file, partial(_encoded, images, row))
        for file in (root / name for name in names)
        for images, labels in [_batch(file)]
        for row, label in enumerate(labels)
    ]


def _encoded(images: np.ndarray, row: int) -> bytes:
    return PPM_HEADER + bytes(images[row].T.tobytes())


def _batch(file: Path) -> tuple[np.ndarray, list[int]]:
    content = io.BytesIO(file.read_bytes())
    try:
        loaded = _InertUnpickler(content, encoding="bytes").load()
        batch = {key.decode() if isinstance(key, bytes) else key: loaded[key] for key in loaded}
        labels = [int(label) for label in batch.get("fine_labels") or batch["labels"]]
        images = np.frombuffer(batch["data"].buffer, np.uint8).reshape(len(labels), *PLANES)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{file} is not a CIFAR batch: {error}") from None
    return images, labels


class _Array:
    """Stands in for NumPy's array and dtype, and keeps only the bytes."""

    def __init__(self, *arguments: Any) -> None:
        self.buffer = arguments[0] if arguments else None  # where protocol 5 puts them

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.buffer = state[-1]


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        parts = "ndarray", "dtype", "_reconstruct", "_frombuffer"
        if module.partition(".")[0] == "numpy" and name in parts:
            return _Array
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes in protocol 2
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it would run {module}.{name}")
