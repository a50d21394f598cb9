"""The methods that a spec names by their file."""

from collections.abc import Iterator
from typing import Any

from orch.spec.document import Document, Location
from orch_methods.errors import InputError
from orch_methods.registry import IN_A_FILE, METHODS, Home, register


def register_own_methods(document: Document) -> None:
    """Before the spec is validated, so that any part of it may use their ids and options."""
    homes: dict[str, Home] = {}
    for name, location in dict(_named(document.data, ())).items():
        try:
            method = register(name, document.path.parent)
        except InputError as error:
            raise document.error(location, str(error)) from None
        if homes.setdefault(method, METHODS[method]) != METHODS[method]:
            raise document.error(location, f'two files give the id "{method}"; rename one class')


def _named(data: Any, location: Location) -> Iterator[tuple[str, Location]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _named(value, (*location, key))
    elif location[-1:] == ("method",):
        names = data if isinstance(data, list) else [data]
        yield from (
            (name, location) for name in names if isinstance(name, str) and IN_A_FILE in name
        )
