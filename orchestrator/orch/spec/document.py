"""A YAML file's data, and the line that any key is on."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from orch_methods.errors import InputError
from orch_methods.options import LARGEST
from orch_methods.registry import Methods

MAX_BYTES = 1_000_000
MAX_VALUES, MAX_DEPTH = 500_000, 100  # with every alias expanded

Location = tuple[str | int, ...]


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.methods = Methods(path.parent)
        """Those that this file may name."""
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a spec may have {MAX_BYTES:,} bytes at most")
        try:
            with warnings.catch_warnings(action="ignore"):  # of reused anchors, which YAML allows
                self._root: Node | None = YAML(typ="safe", pure=True).compose(content)
                self._check(self._root)
                self.data: Any = YAML(typ="safe", pure=True).load(content)
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1
            hint = "; the file has non-breaking spaces" if "\xa0".encode() in content else ""
            raise InputError(f"{path}:{line}: not valid YAML: {_problem(error)}{hint}") from None
        except (YAMLError, ValueError, RecursionError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{path}: not valid YAML in UTF-8: {reason}") from None

    def message(self, location: Location, text: str) -> str:
        """`file:line: key: text`, for the deepest part of `location` that the file has."""
        node, line, keys = self._root, 0, []
        for step in location:
            if found := next((entry for entry in _entries(node) if entry[0] == str(step)), None):
                _, line, node = found
            if isinstance(step, str):
                keys.append(step)
        return f"{self.path}:{line + 1}: {'.'.join(keys)}{': ' if keys else ''}{text}"

    def error(self, location: Location, text: str) -> InputError:
        return InputError(self.message(location, text))

    def _check(self, root: Node | None) -> None:
        pending: list[tuple[Location, int, Node | None]] = [((), 0, root)]
        for _ in range(MAX_VALUES):
            if not pending:
                return
            location, depth, node = pending.pop()
            if depth > MAX_DEPTH:
                raise self.error(location[:1], f"values nest more than {MAX_DEPTH} deep")
            if isinstance(node, ScalarNode) and _is_huge(node):
                raise self.error(location, f"a whole number may be {LARGEST:,} at most")
            if isinstance(node, SequenceNode):
                pending += [(location, depth + 1, item) for item in node.value]
            elif isinstance(node, MappingNode):
                lines: dict[str, int] = {}
                for key, value in node.value:
                    line, here = key.start_mark.line + 1, (*location[:8], key.value)
                    if not isinstance(key.value, str):
                        raise InputError(f"{self.path}:{line}: a key should be a plain name")
                    if key.value in lines:
                        text = f"duplicate key; it is also on line {lines[key.value]}"
                        raise InputError(f"{self.path}:{line}: {'.'.join(map(str, here))}: {text}")
                    lines[key.value] = line
                    pending.append((here, depth + 1, value))
            if len(pending) > MAX_VALUES:
                break
        raise InputError(f"{self.path}: its aliases expand to more than {MAX_VALUES:,} values")


def _is_huge(node: ScalarNode) -> bool:
    """A user's option may be a plain `int`, with no limit of its own."""
    digits = node.value.lstrip("+-")
    return str(node.tag).endswith(":int") and digits.isdecimal() and float(digits) > LARGEST


def _entries(node: Node | None) -> Iterator[tuple[str, int, Node]]:
    """Each child's key or index, line and node. A mapping's own keys come before merged ones."""
    if isinstance(node, SequenceNode):
        yield from ((str(i), item.start_mark.line, item) for i, item in enumerate(node.value))
    elif isinstance(node, MappingNode):
        yield from ((key.value, key.start_mark.line, value) for key, value in node.value)
        for merged in (value for key, value in node.value if key.value == "<<"):
            for mapping in merged.value if isinstance(merged, SequenceNode) else [merged]:
                yield from _entries(mapping)


def _problem(error: MarkedYAMLError) -> str:
    if "'\\t'" in error.problem:
        return "a tab; indent with spaces"
    began = error.context_mark and error.context_mark.line != error.problem_mark.line
    context = f", {error.context} from line {error.context_mark.line + 1}" if began else ""
    return f"{error.problem}{context}"
