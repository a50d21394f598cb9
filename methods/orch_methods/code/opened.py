"""The files in its project that a user's code reads as it runs, such as settings or weights."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from traceback import walk_stack
from typing import Any

from orch_methods.files import State, state

PREFIX = "_orch_own_"  # of the packages that users' code is loaded under


class Opened:
    """By the code in the package `root`. It sees what goes through Python's own `open`."""

    def __init__(self, root: str, folders: Sequence[str]) -> None:
        self._folders = [Path(folder) for folder in folders]
        self._read: dict[Path, State] = {}
        self._written: set[Path] = set()
        if not _by_root:
            sys.addaudithook(_hear)
        _by_root[root] = self

    def __iter__(self) -> Iterator[tuple[Path, State]]:
        """Each with its state when it was first read. The method's own scratch files are none."""
        for path, then in list(self._read.items()):
            if path not in self._written and (then is None or path.is_file()):
                yield path, then

    def note(self, path: Path, flags: int) -> None:
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self._written.add(path)
        elif path.suffix not in (".py", ".pyc") and self._is_in_the_project(path):
            self._read.setdefault(path, state(path))

    def _is_in_the_project(self, path: Path) -> bool:
        """Not in a cache or an environment that lies there."""
        inside = (path.relative_to(it).parts[:-1] for it in self._folders if it in path.parents)
        return any(all(it[0] != "." and it != "site-packages" for it in each) for each in inside)


_by_root: dict[str, Opened] = {}


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    """A file counts for the nearest code on the stack that is not a library's."""
    if event == "open" and not isinstance(file := arguments[0], int):
        for frame, _ in walk_stack(sys._getframe().f_back):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package in _by_root:
                path = Path(os.path.normpath(Path(os.fsdecode(file)).absolute()))
                _by_root[package].note(path, arguments[2])
            if package in _by_root or package in ("orch", "orch_methods"):
                return
