"""The error for faults that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A fault in a spec, a dataset or a command. `key` names the setting to blame, if one is."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


def first_cause(error: BaseException) -> BaseException:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return error


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and what was probably meant."""
    choices = sorted(known)
    if close := get_close_matches(str(name), choices, n=1):
        return f'unknown {kind} "{name}"; did you mean "{close[0]}"?'
    hint = f"choose from {', '.join(choices)}" if choices else "there are none"
    return f'unknown {kind} "{name}"; {hint}'
