"""Hugging Face-style Parquet: files named for their split, with encoded images in one column."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq

from methods.data.example import TEST_NAMES, TRAIN_NAMES, UNSPLIT, Example, Listing
from methods.data.source import Selection
from methods.errors import InputError, unknown

LABEL_COLUMNS = ("label", "labels", "fine_label")


def list_parquet(root: Path, files: list[Path], selection: Selection) -> Listing:
    splits = defaultdict(list)
    for file in sorted(files):
        words = re.findall("[a-z]+", str(file.relative_to(root)).lower())
        named = [word for word in words if word in (*TRAIN_NAMES, *TEST_NAMES)]
        splits[named[-1] if named else UNSPLIT].append(file)
    for shards in splits.values():
        if len(folders := sorted({str(file.parent) for file in shards})) > 1:
            raise InputError(f"one split has files in both {folders[0]} and {folders[1]}; give one")
    return {name: partial(_examples, shards, selection) for name, shards in splits.items()}


def _examples(files: list[Path], selection: Selection) -> list[Example]:
    examples = []
    for file in files:
        try:
            schema = pq.read_schema(file)
            images = [field.name for field in schema if _holds_images(field.type)]
            usual = [name for name in LABEL_COLUMNS if name in schema.names]
            image = _column(file, "image_column", selection.image_column, images, images)
            others = [name for name in schema.names if name not in images]
            label = _column(file, "label_column", selection.label_column, usual, others)
            labels = pq.read_table(file, columns=[label])[label].to_pylist()
        except pa.ArrowException as error:
            raise InputError(f"cannot read {file}: {error}") from None
        column = _ImageColumn(file, image)
        for row, value in enumerate(labels):
            if not isinstance(value, int | str):
                raise InputError(f"{file}, row {row}: {label} is {value}, not an integer or a name")
            examples.append(Example(value, f"{file}, row {row}", file, partial(column.read, row)))
    return examples


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return "bytes" in kind.names
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _column(file: Path, key: str, named: str | None, likely: list[str], able: list[str]) -> str:
    if named in able:
        return named
    if named:
        raise InputError(f"{file}: {unknown('column', named, able)}", key=key)
    if len(likely) != 1:
        hint = f"set {key} to one of {', '.join(able)}" if able else "no column fits"
        raise InputError(f"{file}: cannot tell the {key.replace('_', ' ')}; {hint}")
    return likely[0]


class _ImageColumn:
    """One file's images, read when the first is asked for."""

    def __init__(self, file: Path, name: str) -> None:
        self._file, self._name = file, name
        self._lock = Lock()
        self._values: pa.ChunkedArray | None = None

    def read(self, row: int) -> bytes:
        with self._lock:
            if self._values is None:
                self._values = pq.read_table(self._file, columns=[self._name])[self._name]
        value = self._values[row].as_py()
        encoded: bytes | None = value["bytes"] if isinstance(value, dict) else value
        if encoded is None:
            raise InputError(f"{self._file}, row {row}: the image's bytes are not in the file")
        return encoded
