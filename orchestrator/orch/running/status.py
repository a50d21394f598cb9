"""What `orch status` prints. It reads only the results folder, so any terminal can ask."""

from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from orch.results.cells import CellFolder
from orch.results.metrics import headline
from orch.results.results import Results
from orch.running.claims import is_claimed
from orch.running.plan import LISTED
from orch_methods.cell import Cell

LOG_LINES = 3


class Note(NamedTuple):
    cell: Cell
    text: str
    folder: Path


@dataclass
class Status:
    name: str
    running: list[Note] = field(default_factory=list)
    failed: list[Note] = field(default_factory=list)
    finished: list[Note] = field(default_factory=list)
    stale: list[Note] = field(default_factory=list)
    to_do: list[Note] = field(default_factory=list)

    def __str__(self) -> str:
        groups = {"running": self.running, "failed": self.failed, "finished": self.finished}
        groups |= {"stale": self.stale, "to do": self.to_do}
        lines = [f"{self.name}: {', '.join(f'{len(g):,} {name}' for name, g in groups.items())}"]
        for name, notes in groups.items():
            if told := [note for note in notes if note.text]:
                shown = told if name in ("running", "failed") else told[:LISTED]
                lines += [f"{name}:", *(indent(f"{n.cell}: {n.text}", "  ") for n in shown)]
                lines += [f"  and {len(told) - len(shown):,} more"] * (len(shown) < len(told))
        return "\n".join(lines)


def status_of(results: Results) -> Status:
    status = Status(results.spec.folder_name)
    for cell in results.spec.cells(results.experiments):
        folder, state = CellFolder(results.folder, cell.id), results.state(cell)
        if state.result and state.done:
            group, text = status.finished, headline(state.result.record.matrix)
        elif is_claimed(folder):
            group, text = status.running, "".join(folder.last_lines(1))
        elif reason := state.failure:
            details = [*folder.last_lines(LOG_LINES + 1)[:-1], f"traceback: {folder.error}"]
            group, text = status.failed, "\n  ".join([reason, *details])
        elif state.changed:
            group, text = status.stale, ", ".join(state.changed)
        else:
            group, text = status.to_do, "".join(f"stopped after {x}" for x in folder.last_lines(1))
        group.append(Note(cell, text, folder.path))
    return status
