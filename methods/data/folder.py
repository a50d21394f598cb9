"""Image folders: `<split>/<class>/*` or, with no split, `<class>/*`."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from methods.data.example import TEST_NAMES, TRAIN_NAMES, UNSPLIT, Example, Listing
from methods.errors import InputError

# Also formats that Pillow may not read: such a file is then named, not passed over.
IMAGE_NAME = re.compile(r"\.(jpe?g|jpe|jfif|png|bmp|gif|tiff?|webp|p[pg]m|avif|hei[cf])$", re.I)


def list_folder(root: Path) -> Listing:
    folders = {_name(entry).lower(): Path(entry) for entry in _entries(root) if entry.is_dir()}
    nested = [name for name, path in folders.items() if any(e.is_dir() for e in _entries(path))]
    if not nested:  # so a class called "train" is not taken for a split
        return {UNSPLIT: partial(_examples, root)}
    splits = [name for name in (*TRAIN_NAMES, *TEST_NAMES) if name in folders]
    if len(splits) < 2 and (others := [name for name in nested if name not in splits]):
        raise InputError(
            f"cannot tell what {folders[others[0]]} is; give the folder that holds train and test, "
            "or one that holds only class folders"
        )
    return {name: partial(_examples, folders[name]) for name in splits}


def _examples(split: Path) -> list[Example]:
    examples = []
    for folder in _entries(split):
        if folder.is_dir():
            files = list(_images(Path(folder)))
            if not files:
                raise InputError(f"the class folder {folder.path} holds no images")
            label = _name(folder)
            examples += [Example(label, str(file), file, file.read_bytes) for file in files]
    if not examples:
        raise InputError(f"{split} holds no class folders")
    return examples


def _images(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _images(Path(entry))
        elif IMAGE_NAME.search(entry.name):
            yield Path(entry)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = (entry for entry in entries if not entry.name.startswith((".", "__MACOSX")))
        return sorted(visible, key=_name)


def _name(entry: os.DirEntry[str]) -> str:
    return unicodedata.normalize("NFC", entry.name)  # macOS stores accents decomposed
