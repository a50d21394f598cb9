"""Importing a module from a text that was read earlier, whatever is on the disk by now."""

import linecache
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, text: bytes, given: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._text, self._given = text, given

    def get_code(self, fullname: str) -> CodeType:
        code = compile(self._text, self.path, "exec", dont_inherit=True)
        # For tracebacks and `inspect`.
        lines = decode_source(self._text).splitlines(keepends=True)
        linecache.cache[self.path] = len(self._text), None, lines, self.path
        return code

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._given)
        super().exec_module(module)


def spec_from(texts: Mapping[str, bytes], name: str, stem: str, **given: Any) -> ModuleSpec | None:
    """`stem` is the module's path without its ending. `given` are its first globals."""
    for path in (f"{stem}/__init__.py", f"{stem}.py"):
        if path in texts:
            return spec_from_file_location(
                name, path, loader=_Loader(name, path, texts[path], given)
            )
    return None
