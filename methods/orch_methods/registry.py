"""The methods by id. A method's module is imported when it is first asked for."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from inspect import isabstract
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from orch_methods.errors import InputError, unknown
from orch_methods.own import OwnFile

if TYPE_CHECKING:
    from orch_methods.training.learner import Learner

PACKAGES = ("general", "pretrained", "scratch")
ENTRY_POINTS = "orch.methods"
IN_A_FILE = ".py:"  # as in path/to/file.py:ClassName


class Home(NamedTuple):
    module: str | OwnFile
    name: str | None = None
    """The class, where the module may define several."""


def spelled(name: str) -> str:
    return name.rpartition(IN_A_FILE)[2].lower().replace("-", "_")


# Each module in those packages is one method. A trailing underscore avoids a keyword.
METHODS = {
    path.stem.rstrip("_"): Home(f"orch_methods.{package}.{path.stem}")
    for package in PACKAGES
    for path in sorted((Path(__file__).parent / package).glob("[!_.]*.py"))
}
for _point in entry_points(group=ENTRY_POINTS):
    METHODS.setdefault(spelled(_point.name), Home(_point.module, _point.attr))


def method_id(name: str) -> str:
    """The id of a method named as its paper spells it, such as SimpleCIL, or by its file."""
    if (method := spelled(name)) not in METHODS:
        raise InputError(unknown("method", method, METHODS), key="method")
    return method


def register(name: str, folder: Path) -> str:
    """Like `method_id`, but first load a method that is named by a file, relative to `folder`."""
    file, in_a_file, class_name = name.rpartition(IN_A_FILE)
    if in_a_file:
        method = spelled(name)
        if method == "all" or (method in METHODS and isinstance(METHODS[method].module, str)):
            raise InputError(f'the id "{method}" is taken; rename the class', key="method")
        home = Home(OwnFile.read(folder / Path(f"{file}.py").expanduser()), class_name)
        _learner(home)
        METHODS[method] = home
    return method_id(name)


def learner_class(name: str) -> "type[Learner[Any]]":
    return _learner(METHODS[method_id(name)])


@cache
def _learner(home: Home) -> "type[Learner[Any]]":
    from orch_methods.training.learner import Learner

    own = isinstance(home.module, OwnFile)
    module = (
        home.module.module() if isinstance(home.module, OwnFile) else import_module(home.module)
    )
    learners = {
        name: each
        for name, each in vars(module).items()
        if isinstance(each, type) and issubclass(each, Learner)
    }
    defined = [name for name, each in learners.items() if each.__module__ == module.__name__]
    name, where = home.name or defined[-1], module.__file__ if own else module.__name__
    if name not in learners:
        raise InputError(f"{where}: {unknown('Learner class', name, defined)}", key="method")
    learner = learners[name]
    lacking = [each for each in ("Options", "readouts") if not hasattr(learner, each)]
    if lacking or isabstract(learner):
        lacking += sorted(learner.__abstractmethods__)
        raise InputError(f"{where}: {name} lacks {', '.join(lacking)}", key="method")
    return learner
