"""Stable hashes of values, code and files."""

import ast
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path

from orch_methods.cache import cache_folder
from orch_methods.files import write_text


def digest(*values: object) -> str:
    """Sixteen hex digits that depend only on these JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def code_digest(source: str) -> str:
    """A hash of Python source that ignores comments, docstrings and layout."""
    return digest(ast.unparse(_DropDocstrings().visit(ast.parse(source))))


def remembered(files: Iterable[Path], selection: object, compute: Callable[[], str]) -> str:
    """`compute()`, such as a hash, of a selection from `files`; again only if one has changed."""
    stats = ((str(file), file.stat()) for file in files)
    signature = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    note = cache_folder() / "hashes" / digest(signature, selection)
    if not note.exists():
        write_text(note, compute())
    return note.read_text()


class _DropDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
