"""Methods by name. A method's code is loaded when it is first asked for."""

import sys
import traceback
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from inspect import isabstract
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from orch_methods.code.own import OwnCode, on_the_path
from orch_methods.errors import InputError, unknown

if TYPE_CHECKING:
    from orch_methods.training.learner import Learner

PACKAGES = ("general", "pretrained", "scratch")
ENTRY_POINTS = "orch.methods"
IN_A_FILE = ".py:"  # as in path/to/file.py:ClassName

# Each module in those packages is one method. A trailing underscore avoids a keyword.
BUILT_IN = MappingProxyType(
    {
        path.stem.rstrip("_"): f"orch_methods.{package}.{path.stem}"
        for package in PACKAGES
        for path in sorted((Path(__file__).parent / package).glob("[!_.]*.py"))
    }
)


class Own(NamedTuple):
    """A user's method."""

    code: OwnCode
    name: str
    """Of its class."""


class Methods:
    """The built-in methods, those that packages register, and the files that were added."""

    def __init__(self, folder: Path = Path()) -> None:
        self._folder = folder
        self._own: dict[str, Own] = {}

    def __iter__(self) -> Iterator[str]:
        return iter({**BUILT_IN, **_registered(), **self._own})

    def add(self, name: str) -> str:
        """Like `id`, but first load a method that is named by its file."""
        file, in_a_file, class_name = name.rpartition(IN_A_FILE)
        if in_a_file:
            if (method := spelled(name)) in ("all", *BUILT_IN, *_registered()):
                raise InputError(f'the id "{method}" is taken; rename the class', key="method")
            path = (self._folder / Path(f"{file}.py").expanduser()).resolve()
            own = _loaded(OwnCode(str(path), _project(path, self._folder.resolve())), class_name)
            if self._own.setdefault(method, own) != own:
                raise InputError(f'two files give the id "{method}"; rename one class', "method")
        return self.id(name)

    def id(self, name: str) -> str:
        """Of a method named as its paper spells it, such as SimpleCIL, or by its file."""
        if (method := spelled(name)) not in BUILT_IN and method not in self:
            raise InputError(unknown("method", method, self), key="method")
        return method

    def own(self, method: str) -> Own | None:
        """None for a built-in method."""
        if method not in BUILT_IN and method not in self._own:
            self._own[method] = _from_package(_registered()[method])
        return self._own.get(method)

    def learner(self, method: str) -> "type[Learner[Any]]":
        return learner_of(method, self.own(method))


def spelled(name: str) -> str:
    return name.rpartition(IN_A_FILE)[2].lower().replace("-", "_")


def learner_class(name: str) -> "type[Learner[Any]]":
    """A built-in method, to derive from."""
    if spelled(name) not in BUILT_IN:
        raise InputError(unknown("built-in method", name, BUILT_IN), key="method")
    return learner_of(spelled(name), None)


@cache
def learner_of(method: str, own: Own | None) -> "type[Learner[Any]]":
    module = _imported(own.code) if own else import_module(BUILT_IN[method])
    learners = {
        name: each
        for name, each in vars(module).items()
        if isinstance(each, type) and hasattr(each, "classes_seen")
    }
    defined = [name for name, each in learners.items() if each.__module__ == module.__name__]
    name = own.name if own else defined[-1]
    if name not in learners:
        raise InputError(f"{module.__file__}: {unknown('Learner class', name, defined)}", "method")
    learner: type[Learner[Any]] = learners[name]
    lacking = [each for each in ("Options", "readouts") if not hasattr(learner, each)]
    if lacking or isabstract(learner):
        lacking += sorted(learner.__abstractmethods__)
        raise InputError(f"{module.__file__}: {name} lacks {', '.join(lacking)}", key="method")
    return learner


@cache
def _registered() -> dict[str, EntryPoint]:
    return {spelled(point.name): point for point in entry_points(group=ENTRY_POINTS)}


def _project(file: Path, spec_folder: Path) -> tuple[str, ...]:
    """The folders that a method imports from."""
    above_package = next(it for it in file.parents if not (it / "__init__.py").exists())
    folders = [file.parent, spec_folder, above_package]
    if file.parent != spec_folder and file.parent.parent == spec_folder.parent:
        folders.append(spec_folder.parent)  # as with methods/ and specs/
    return tuple(dict.fromkeys(map(str, folders)))


def _from_package(point: EntryPoint) -> Own:
    top, *inner = point.module.split(".")
    if not (package := on_the_path(top)):
        raise InputError(f"the method {point.name} is in {top}, which is not installed", "method")
    stem = package.joinpath(*inner)
    main = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    code = OwnCode(str(main), (), ((top, str(package)),), registered=point.module)
    return _loaded(code, point.attr)


def _loaded(code: OwnCode, name: str) -> Own:
    try:
        Path(code.main).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {code.main}: {error.strerror}", key="method") from None
    while True:
        own, path = Own(code.read(), name), list(sys.path)
        try:
            learner_of(spelled(name), own)
        except InputError:
            if sys.path == path or code.read() == own.code:
                raise
        else:
            if sys.path == path or code.read() == own.code:
                return own
        # It has put a folder on sys.path, and more of its imports can be found there.


def _imported(code: OwnCode) -> ModuleType:
    try:
        return code.module()
    except (Exception, SystemExit) as error:
        frames, files = traceback.extract_tb(error.__traceback__), dict(code.files)
        places = [f"{each.filename}:{each.lineno}" for each in frames if each.filename in files]
        message = f"{places[-1] if places else code.main}: {type(error).__name__}: {error}"
        raise InputError(message, key="method") from None
