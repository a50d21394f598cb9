"""Downloading one file, carrying on from where an earlier try stopped."""

import hashlib
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from time import monotonic
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from orch_methods.data.sources.benchmarks import Download
from orch_methods.errors import InputError

TIMEOUT_SECONDS = 60
SAY_EVERY_SECONDS = 10
CHUNK = 2**20

Say = Callable[[str], None]


def fetch(download: Download, folder: Path, say: Say) -> Path:
    """The file in `folder`, whole and with the right checksum."""
    file = folder / download.file
    if file.exists() and md5(file) == download.md5:
        return file
    if not download.md5:  # nothing could tell if its two parts belong together
        file.unlink(missing_ok=True)
    say(f"downloading {download.url}")
    try:
        _receive(download.url, file, say)
    except (OSError, HTTPException) as error:
        reason = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
        raise InputError(f"cannot download {download.url}: {reason}") from None
    if download.md5 and (found := md5(file)) != download.md5:
        file.unlink()
        raise InputError(f"{download.url} has the MD5 checksum {found}, not {download.md5}")
    return file


def md5(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _receive(url: str, file: Path, say: Say) -> None:
    held = file.stat().st_size if file.exists() else 0
    headers = {"User-Agent": "orch"} | ({"Range": f"bytes={held}-"} if held else {})
    try:
        response = urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        if not held or error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
        file.unlink()  # it has its full length, and is wrong
        return _receive(url, file, say)
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        held = 0
    total, said = response.length and held + response.length, monotonic()
    with response, file.open("ab" if held else "wb") as out:
        while chunk := response.read1(CHUNK):
            held += out.write(chunk)
            if monotonic() > said + SAY_EVERY_SECONDS or held == total:
                say(f"{file.name}: {_progress(held, total)}")
                said = monotonic()
    if total and held < total:
        raise ConnectionError(f"the connection closed at {_progress(held, total)}")
    return None


def _progress(held: int, total: int | None) -> str:
    of_total = f" of {total / 1e6:,.1f} MB ({100 * held // total}%)" if total else " MB"
    return f"{held / 1e6:,.1f}{of_total}"
