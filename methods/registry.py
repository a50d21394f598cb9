"""The methods by id. A method's module is imported when it is first asked for."""

from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from methods.errors import InputError, unknown

if TYPE_CHECKING:
    from methods.learner import Learner

PACKAGES = ("general", "pretrained", "scratch")

# Each module in those packages is one method. A trailing underscore avoids a keyword.
METHODS = {
    path.stem.rstrip("_"): f"methods.{package}.{path.stem}"
    for package in PACKAGES
    for path in sorted((Path(__file__).parent / package).glob("[!_.]*.py"))
}


def method_id(name: str) -> str:
    """The id of a method named as its paper spells it, such as SimpleCIL."""
    spelled = name.lower().replace("-", "_")
    if spelled not in METHODS:
        raise InputError(unknown("method", spelled, METHODS), key="method")
    return spelled


@cache
def learner_class(name: str) -> "type[Learner[Any]]":
    (learner,) = _learners(import_module(METHODS[method_id(name)]))
    return learner


def _learners(module: ModuleType) -> "list[type[Learner[Any]]]":
    from methods.learner import Learner

    classes = (each for each in vars(module).values() if isinstance(each, type))
    return [c for c in classes if issubclass(c, Learner) and c.__module__ == module.__name__]
