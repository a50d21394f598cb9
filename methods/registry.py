"""The methods by id. A method's module is imported when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from methods.errors import InputError, unknown

if TYPE_CHECKING:
    from methods.learner import Learner

METHODS = {
    "finetune": "methods.pretrained.finetune:Finetune",
    "god": "methods.pretrained.god:GOD",
    "simplecil": "methods.pretrained.simplecil:SimpleCIL",
}


def method_id(name: str) -> str:
    """The id of a method named as its paper spells it, such as SimpleCIL."""
    spelled = name.lower().replace("-", "_")
    if spelled not in METHODS:
        raise InputError(unknown("method", spelled, METHODS), key="method")
    return spelled


def learner_class(name: str) -> "type[Learner[Any]]":
    module, _, attribute = METHODS[method_id(name)].partition(":")
    learner: type[Learner[Any]] = getattr(import_module(module), attribute)
    return learner
