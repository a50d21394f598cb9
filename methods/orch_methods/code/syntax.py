"""What a Python file says, without running it."""

import ast
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from posixpath import dirname
from typing import NamedTuple

from orch_methods.hashing import digest

IMPORTERS = ("import_module", "__import__")
RUNNERS = ("spec_from_file_location", "run_path", "run_module", "exec")
ANY = "*"  # stands for a name that is known only when the code runs


class Syntax(NamedTuple):
    digest: str
    """It ignores comments, docstrings and layout, and is the same in every Python."""
    imports: frozenset[str]
    """Names that may be modules, wherever they are imported. Relative ones keep their dots."""
    learners: frozenset[str]
    """What it asks `learner_class` for."""


@lru_cache(maxsize=4096)
def syntax(text: bytes) -> Syntax:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):  # importing it will say why
        return Syntax(digest(text.hex()), frozenset(), frozenset())
    nodes = list(_running(tree))
    imports = {ANY if name[:1] == "." else name for name in _arguments(nodes, IMPORTERS)}
    imports |= {ANY for _ in _arguments(nodes, RUNNERS)}
    for node in nodes:
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            inside = f"{base}." if node.module else base
            imports |= {base, *(inside + alias.name for alias in node.names)}
    learners = frozenset(_arguments(nodes, ["learner_class"]))
    return Syntax(digest(_canonical(tree)), frozenset(imports), learners)


def closure(
    files: Iterable[str],
    read: Callable[[str], bytes | None],
    locate: Callable[[str], str | None],
    guess: Callable[[str], Iterable[str]] = lambda file: (),
) -> dict[str, bytes]:
    """The texts of `files` and of all that they import, by path.

    `locate` gives a first-party module's path without its ending, by its top-level name. `guess`
    gives the names that a file may compute.
    """
    pending, tried, found = list(files), set(), {}
    while pending:
        if (file := pending.pop()) not in tried and (text := read(file)) is not None:
            found[file], names = text, syntax(text).imports
            for name in [*names, *guess(file)] if ANY in names else names:
                pending += candidates(name, file, locate)
        tried.add(file)
    return found


def candidates(name: str, importer: str, locate: Callable[[str], str | None]) -> Iterator[str]:
    """The files that importing `name` would run, if they exist."""
    parts = name.lstrip(".").split(".")
    if name.startswith("."):
        stem: str | None = importer
        for _ in range(len(name) - len(name.lstrip("."))):
            stem = dirname(stem or "")
        stem = f"{stem}/{parts[0]}".removesuffix("/")
    else:
        stem = locate(parts[0])
    for depth in range(len(parts) if stem else 0):
        path = "/".join([stem or "", *parts[1 : depth + 1]])
        yield from (f"{path}.py", f"{path}/__init__.py")


def _running(node: ast.AST) -> Iterator[ast.AST]:
    """All nodes but those that only a type checker reads."""
    yield node
    typing = isinstance(node, ast.If) and _word(node.test) == "TYPE_CHECKING"
    for child in getattr(node, "orelse", ()) if typing else ast.iter_child_nodes(node):
        yield from _running(child)


def _word(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.name if node.asname else None
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", None)


def _arguments(nodes: list[ast.AST], functions: Collection[str]) -> set[str]:
    """The first argument of each use of these functions, or ANY where it is not written out."""
    written: dict[ast.AST, str] = {
        node.func: str(node.args[0].value)
        for node in nodes
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)
    }
    return {written.get(node, ANY) for node in nodes if _word(node) in functions}


def _canonical(node: object) -> object:
    """Empty fields are left out, since each Python adds some."""
    if isinstance(node, list):
        return [_canonical(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: _canonical(value) for name, value in ast.iter_fields(node) if value is not None}
    return type(node).__name__, {name: value for name, value in fields.items() if value}


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
