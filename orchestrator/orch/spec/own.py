"""The methods that a spec names by their file."""

from collections.abc import Iterator
from typing import Any

from orch.spec.document import Document, Location
from orch_methods.errors import InputError
from orch_methods.registry import IN_A_FILE


def add_own_methods(document: Document) -> None:
    """Before the spec is validated, so that any part of it may use their ids and options."""
    for name, location in dict(_named(document.data, ())).items():
        try:
            document.methods.add(name)
        except InputError as error:
            raise document.error(location, str(error)) from None


def _named(data: Any, location: Location) -> Iterator[tuple[str, Location]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _named(value, (*location, key))
    elif location[-1:] == ("method",):
        names = data if isinstance(data, list) else [data]
        yield from (
            (name, location) for name in names if isinstance(name, str) and IN_A_FILE in name
        )
