"""Atomic writes, room for them, and telling that a file has changed."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LEAST_BYTES = 2 * 2**20

State = tuple[int, ...] | None


def state(path: Path) -> State:
    """The change time moves with any write, even if the modification time is put back."""
    with suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file name to write to; it becomes `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def require_room(folder: str | Path, variable: str) -> None:
    """Ahead of a library that hangs, or blames something else, when the disk is full."""
    if shutil.disk_usage(folder).free < LEAST_BYTES:
        message = f"No space left on device at {folder}; free some, or set {variable}"
        raise OSError(errno.ENOSPC, message)
