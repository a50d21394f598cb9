"""Removing what an earlier report wrote and this one did not, so that no paper goes on using it."""

from collections.abc import Collection
from pathlib import Path

from orch.reporting.tables.latex import is_generated

FORMATS = ("md", "tex", "csv")


def remove_leftovers(folder: Path, tables: Collection[str], figures: Collection[str]) -> None:
    """A user's own files stay, also copies of ours: these are known by their names inside."""
    old = []
    for path in (*folder.glob("*.tex"), *folder.glob("*/*.tex")):
        name = str(path.relative_to(folder).with_suffix(""))
        if name not in tables and is_generated(path.read_text("utf-8", "replace"), name):
            old += [f"{name}.{ending}" for ending in FORMATS]
    for path in folder.glob("plotted/*.csv"):
        if path.stem not in figures:
            old += [f"{path.stem}.png", f"{path.stem}.pdf", f"plotted/{path.name}"]
    for name in old:
        (folder / name).unlink(missing_ok=True)
