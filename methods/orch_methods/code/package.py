"""This package's own code, as it was at one moment."""

import sys
from contextlib import suppress
from hashlib import sha256
from importlib.machinery import ModuleSpec
from pathlib import Path

from orch_methods.code.loader import spec_from
from orch_methods.code.syntax import candidates, closure, syntax
from orch_methods.hashing import digest

NAME, FOLDER = "orch_methods", Path(__file__).parents[1]


class Package:
    def __init__(self) -> None:
        self.texts: dict[str, bytes] = {}
        for path in FOLDER.rglob("[!.]*.py"):
            with suppress(FileNotFoundError):  # an editor is saving it
                self.texts[str(path)] = path.read_bytes()
        self.stamp = digest({file: sha256(text).hexdigest() for file, text in self.texts.items()})

    def serve(self) -> None:
        """From now on, import its modules from these texts. A later edit then never runs under
        an earlier digest, even in a module that is imported late."""
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith(f"{NAME}."):
            return None
        return spec_from(self.texts, name, str(FOLDER.parent / name.replace(".", "/")))

    def digest(self, *modules: str) -> str:
        """Of these modules and of all that they import."""
        locate = {NAME: str(FOLDER)}.get
        roots = [file for module in modules for file in candidates(module, "", locate)]
        files = closure(roots, self.texts.get, locate).items()
        return digest({file.removeprefix(str(FOLDER)): syntax(text).digest for file, text in files})


LOADED = Package()
"""What this process runs."""
