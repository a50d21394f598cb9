"""Taking stale results as current, on the user's word that an edit was harmless."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from orch.results.survey import Survey
from orch.running.claims import is_claimed
from orch.running.plan import LISTED, counted
from orch_methods.cell import Cell


@dataclass
class Accepted:
    accepted: list[str] = field(default_factory=list)
    """The ids of the cells that are current again."""
    refused: dict[str, str] = field(default_factory=dict)
    """By id, why each of the others stays stale."""

    def __str__(self) -> str:
        text = f"accepted {counted(len(self.accepted), 'cell')}"
        if self.refused:
            text += f"; still stale: {len(self.refused):,}, as only an edit of code can be accepted"
        return "\n  ".join([text, *list(self.refused.values())[:LISTED]])


def accept(survey: Survey, cells: Iterable[Cell]) -> Accepted:
    """Other data, weights or options would put a number under a label that is not its own."""
    outcome = Accepted()
    for cell in cells:
        state, folder = survey.state(cell), survey.cell_folder(cell)
        if not (state.result and state.changed):
            continue
        if is_claimed(folder):
            outcome.refused[cell.id] = f"{cell}: a run is training it again"
        elif state.only_code:
            folder.accept(state.result, survey.code(state.result, cell))
            outcome.accepted.append(cell.id)
        else:
            outcome.refused[cell.id] = f"{cell}: {', '.join(state.changed)}"
    return outcome
