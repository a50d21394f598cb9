"""A user's code: one file, and every module that it imports and that is not installed."""

import builtins
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from os.path import relpath
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from orch_methods.code.loader import spec_from
from orch_methods.code.opened import PREFIX, Opened
from orch_methods.code.syntax import candidates, closure, syntax
from orch_methods.files import state
from orch_methods.hashing import digest

MAIN = "method code"  # what a fingerprint calls the method's own file
# Their objects pass between the method and us, so both must import the same ones.
SHARED = {"numpy", "peft", "PIL", "pydantic", "timm", "torch", "torchvision"}
SHARED |= {"orch", "orch_methods", "__main__", *sys.stdlib_module_names}
DOT = "\N{ONE DOT LEADER}"  # stands for a dot in a folder's name


@dataclass(frozen=True)
class OwnCode:
    """It carries its texts, so it can be sent to a worker that has none of the files.

    It is loaded under a package of its own, named for those texts. So two methods can each have a
    `helper`, and an edited one never meets its earlier self.
    """

    main: str
    folders: tuple[str, ...]
    """Where its neighbours are looked for."""
    stems: tuple[tuple[str, str], ...] = ()
    """By top-level name, the path of each module that it imports, without the ending."""
    files: tuple[tuple[str, bytes], ...] = ()
    edited: str = ""
    """Moves when a file that it has read changes, so that it is loaded, and reads that, anew."""
    registered: str = ""
    """The dotted name that a package gave it. The packages above it then run too."""

    def read(self) -> "OwnCode":
        """As it is on the disk now."""
        stems: dict[str, str | None] = {}

        def locate(name: str) -> str | None:
            if name not in stems:
                known = dict(self.stems).get(name)
                stems[name] = _first_party(name, self.folders) or known
            return stems[name]

        above = candidates(self.registered, self.main, locate)
        files = closure([self.main, *above], _read, locate, _neighbours)
        found = sorted((name, stem) for name, stem in stems.items() if stem)
        read = (it for code in _importers if code.main == self.main for it in code.opened())
        edited = digest({str(path): state(path) for path, then in read if state(path) != then})
        return replace(self, stems=tuple(found), files=tuple(sorted(files.items())), edited=edited)

    def opened(self) -> Opened:
        return _importer(self).opened

    def module(self) -> ModuleType:
        return importlib.import_module(_importer(self).name_of(self.main.removesuffix(".py")))

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of each file, under a name that stays when the project moves."""
        roots = [*self.folders, *(str(Path(stem).parent) for _, stem in self.stems)]
        found: dict[str, str] = {}
        for file, text in self.files:
            name = min((relpath(file, root) for root in roots), key=len)
            name = MAIN if file == self.main else name
            found[name] = digest(found.get(name), syntax(text).digest)
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, astuple(self)


def _arrive(*fields: Any) -> OwnCode:
    """What is unpickled next may be of one of its classes."""
    _importer(code := OwnCode(*fields))
    return code


class _Importer:
    """A file's module is named for its whole path, so relative imports need no help."""

    def __init__(self, code: OwnCode) -> None:
        self._texts, self._stems = dict(code.files), dict(code.stems)
        texts = [(file, text.hex()) for file, text in code.files]
        self._root = PREFIX + digest(code.folders, code.stems, texts, code.edited)
        self.opened = Opened(self._root, [*code.folders, *self._stems.values()])
        self._builtins = vars(builtins) | {"__import__": self._import}

    def name_of(self, stem: str) -> str:
        return self._root + stem.replace(".", DOT).replace("/", ".")

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != self._root:
            return None
        stem = name.removeprefix(self._root).replace(".", "/").replace(DOT, ".")
        if spec := spec_from(self._texts, name, stem, __builtins__=self._builtins):
            return spec
        if any(file.startswith(f"{stem}/") for file in self._texts):
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [f"{stem}/"]
            return spec
        spec = PathFinder.find_spec(name, path)
        if spec and str(spec.origin).endswith(".py"):
            raise _unseen(f"{stem}.py")
        return spec  # a compiled extension

    def _private(self, name: str) -> str:
        top, dot, rest = name.partition(".")
        if top in self._stems:
            return self.name_of(self._stems[top]) + dot + rest
        if top and top != self._root and (stem := _first_party(top, ())):
            raise _unseen(stem)
        return name

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = __import__(
            name if level else self._private(name), globals, locals, fromlist, level
        )
        if module is importlib:
            return SimpleNamespace(**vars(module) | {"import_module": self._import_module})
        if module.__name__ == self._root:  # `import a.b` gives a
            return sys.modules[self._private(name.partition(".")[0])]
        return module

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        return importlib.import_module(self._private(name), package and self._private(package))


_importers: dict[OwnCode, _Importer] = {}


def _importer(code: OwnCode) -> _Importer:
    if code not in _importers:
        _importers[code] = _Importer(code)
        sys.meta_path.insert(0, _importers[code])
    return _importers[code]


def _unseen(path: str) -> ImportError:
    return ImportError(
        f"orch cannot tell from the method's files that they import {path}, so it would miss an "
        "edit there. Put it beside the method, and import it by name"
    )


def _read(file: str) -> bytes | None:
    with suppress(OSError):
        return Path(file).read_bytes()
    return None


def _first_party(name: str, folders: Sequence[str]) -> str | None:
    """The path of a top-level module without its ending, unless it is an installed library's."""
    if name in SHARED or not name.isidentifier():
        return None
    beside = [Path(folder, name) for folder in folders]
    for stem in beside:
        if (stem / "__init__.py").is_file() or stem.with_suffix(".py").is_file():
            return str(stem)
    found = on_the_path(name)
    if found and not {"site-packages", "dist-packages"} & {*found.parts}:
        return str(found)
    return None if found else next((str(stem) for stem in beside if stem.is_dir()), None)


def on_the_path(name: str) -> Path | None:
    """Where Python itself finds a top-level module, without the ending."""
    with suppress(ValueError):  # it is imported, and has no spec
        if spec := find_spec(name):
            if folders := spec.submodule_search_locations:
                return Path(next(iter(folders))).absolute()
            if spec.origin and spec.origin.endswith(".py"):
                return Path(spec.origin).absolute().with_suffix("")
    return None


def _neighbours(file: str) -> Iterator[str]:
    """What a file may import under a name that it computes."""
    folder = Path(file).parent
    for path in (*folder.glob("[!.]*.py"), *folder.glob("[!.]*/[!.]*.py")):
        name = ".".join(path.relative_to(folder).with_suffix("").parts)
        yield from (name, f".{name}")
