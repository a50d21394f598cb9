"""A user's method, in one file outside the package."""

import linecache
import sys
import tokenize
import traceback
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from orch_methods.errors import InputError
from orch_methods.hashing import digest


class OwnFile(NamedTuple):
    """It carries its text, so it can be sent to a worker that does not have the file."""

    path: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "OwnFile":
        try:
            with tokenize.open(path) as file:
                return cls(str(path.resolve()), file.read())
        except (OSError, SyntaxError, UnicodeError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"cannot read {path}: {reason}", key="method") from None

    def module(self) -> ModuleType:
        name = f"own_method_{digest(self.path, self.text)}"
        # Tracebacks and `inspect` show this text, whatever is on the disk by now.
        lines = self.text.splitlines(keepends=True)
        linecache.cache[self.path] = len(self.text), None, lines, self.path
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = self.path
            try:
                exec(compile(self.text, self.path, "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                frames = traceback.extract_tb(error.__traceback__)
                where = "".join([f":{f.lineno}" for f in frames if f.filename == self.path][-1:])
                message = f"{self.path}{where}: {type(error).__name__}: {error}"
                raise InputError(message, key="method") from None
        return sys.modules[name]
