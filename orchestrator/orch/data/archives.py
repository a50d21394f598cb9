"""Unpacking zip and tar files that may be damaged or hostile."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from orch_methods.errors import InputError

SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
# Images hardly compress, so no dataset grows by this much.
MOST_GROWTH, ALWAYS_ALLOWED = 100, 50_000_000
BLOCK = 4096  # what even an empty file takes on disk
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class Member(NamedTuple):
    name: str
    size: int
    content: Callable[[], IO[bytes] | None] | str | None
    """A way to open a file, the name that a hard link leads to, or None for a folder."""


def is_archive(file: Path) -> bool:
    return file.name.lower().endswith(SUFFIXES)


def unpack(archive: Path, folder: Path) -> None:
    """Only files and folders are made, so no name can lead out of `folder` through a link."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                members = (_of_zip(zipped, each) for each in zipped.infolist())
                for member in list(_vetted(members, archive)):  # all, before any is written
                    _write(member, folder)
        else:
            with tarfile.open(archive) as tar:
                for member in _vetted((_of_tar(tar, each) for each in tar), archive):
                    _write(member, folder)
                tar.fileobj.read(2**20)  # gzip tests its checksum at the very end
    except InputError as error:
        raise InputError(f"{archive} is refused: {error}") from None
    except (*DAMAGE, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"cannot unpack {archive}: {reason}") from None


def _of_zip(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    if stat.S_ISLNK(info.external_attr >> 16):
        raise InputError(f"{info.filename!r} is a link")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python inflates the others in memory, with no limit.
        raise InputError("it has an unusual compression; unpack it yourself, and import the folder")
    content = None if info.is_dir() else partial(zipped.open, info)
    return Member(info.filename, info.file_size, content)


def _of_tar(tar: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    if info.islnk():
        return Member(info.name, 0, info.linkname)
    if not (info.isfile() or info.isdir()):
        raise InputError(f"{info.name!r} is a link or a device")
    return Member(info.name, info.size, None if info.isdir() else partial(tar.extractfile, info))


def _vetted(members: Iterator[Member], archive: Path) -> Iterator[Member]:
    total, allowed = 0, max(ALWAYS_ALLOWED, MOST_GROWTH * archive.stat().st_size)
    for member in members:
        for name in (member.name, member.content):
            # A Windows path takes either slash, and knows of drives.
            if isinstance(name, str) and (
                (path := PureWindowsPath(name)).anchor or ".." in path.parts
            ):
                raise InputError(f"{name!r} would be outside its folder")
        total += max(member.size, BLOCK)
        if total > allowed:
            raise InputError(f"it grows over {MOST_GROWTH}-fold, as only a decompression bomb does")
        yield member


def _write(member: Member, folder: Path) -> None:
    path = folder / member.name
    (path if member.content is None else path.parent).mkdir(parents=True, exist_ok=True)
    if isinstance(member.content, str):
        path.hardlink_to(folder / member.content)
    elif member.content and (source := member.content()):
        with source, path.open("wb") as file:
            shutil.copyfileobj(source, file)
