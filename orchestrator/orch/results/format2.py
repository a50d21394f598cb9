"""The fingerprints of formats 1 and 2, which knew a method only by its own modules."""

import ast
import json
import re
from functools import cache
from pathlib import Path

from orch_methods.code.own import OwnCode
from orch_methods.hashing import digest
from orch_methods.identity import INPUTS, MAIN, TOOLKIT, Fingerprint

# With any of these, a user's method may have had wrong hooks or options, or read unwatched files.
SUSPECT = re.compile(r"_hook\b|qkv|inference_only|\b(open|load|loadtxt|read_\w+)\(")
TUNES = re.compile(r"\.(backbone|vit|resnet)\b(?!\.width)")


def restated(then: Fingerprint, method: str, own: OwnCode | None) -> Fingerprint:
    """As version 1 of the behaviour, where it is certain to be that. `own` is today's."""
    inputs = {part: then.get(part) for part in INPUTS}
    if own is None:
        return inputs | {MAIN: f"{method} 1" if then[MAIN] == _released().get(method) else ""}
    text = _spelt_as_then(dict(own.files).get(own.main, b""))
    suspect = own.files[1:] or SUSPECT.search(text) or ("pretrained" in text and TUNES.search(text))
    return inputs | {
        MAIN: own.digests.get(MAIN) if then[MAIN] == digest(text) else "",
        "training code": "" if suspect else f"{TOOLKIT} 1",
    }


@cache
def _released() -> dict[str, str]:
    return dict(json.loads(Path(__file__).with_suffix(".json").read_bytes()))


@cache
def _spelt_as_then(text: bytes) -> str:
    class WithoutDocstrings(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
            return None if isinstance(node.value, ast.Constant) else node

    try:
        return ast.unparse(WithoutDocstrings().visit(ast.parse(text)))
    except SyntaxError:  # it is being edited
        return ""
