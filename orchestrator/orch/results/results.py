"""Where each cell of a spec stood at one moment. It is all that a report reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from orch.results.cells import Result
from orch.spec.load import Spec
from orch_methods.cell import Cell
from orch_methods.data.sources.source import Source
from orch_methods.data.tasks import Scenario


class State(NamedTuple):
    result: Result | None
    changed: tuple[str, ...] = ()
    """Such as "data changed". With any, the cell is stale."""
    only_code: bool = False
    """Whether the user may accept it as it is."""
    failure: str | None = None
    """Why the last attempt failed, if it did."""

    @property
    def done(self) -> bool:
        return self.result is not None and not self.changed


@dataclass(frozen=True)
class Results:
    spec: Spec
    folder: Path
    experiments: list[str]
    """Those that were selected."""
    begun: list[str]
    """Those, and any other that has a result."""
    states: Mapping[str, State]
    """By id, for every cell of the spec."""
    task_counts: Mapping[tuple[Source, Scenario], int]
    unread: frozenset[Source]
    """The datasets that are not at hand, and so were not checked for changes."""

    def state(self, cell: Cell) -> State:
        return self.states[cell.id]

    def task_count(self, cell: Cell) -> int | None:
        """T, which `increment` leaves to the data. One result tells it for all of its like."""
        return cell.scenario.tasks or self.task_counts.get((cell.dataset, cell.scenario))
