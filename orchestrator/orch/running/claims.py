"""Locks that keep two runs on one results folder from training the same cell.

They are the system's own file locks, so they go with the process, however it ends.
"""

import fcntl
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO

from orch.results.cells import CellFolder
from orch.running.plan import Plan, Training
from orch_methods.cell import Cell


def is_claimed(folder: CellFolder) -> bool:
    if not folder.lock.exists():
        return False
    with folder.lock.open() as file:
        return not _lock(file, fcntl.LOCK_SH)


class Claims(ExitStack):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan
        self._held: dict[str, IO[str]] = {}
        self.callback(lambda: [file.close() for file in self._held.values()])

    def each(self) -> Iterator[tuple[Training, tuple[Cell, ...]] | None]:
        """Each training once it is ours, with those of its cells that no other run has finished.

        Yields None whenever all that are left are in other hands.
        """
        waiting = deque(self._plan.trainings)
        while waiting:
            for _ in range(len(waiting)):
                training = waiting.popleft()
                if all(map(self._claim, training.cells)):
                    yield training, tuple(filter(self._is_still_pending, training.cells))
                else:
                    self.release(training.cells)
                    waiting.append(training)
            if waiting:
                yield None

    def release(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            if file := self._held.pop(cell.id, None):
                file.close()

    def _is_still_pending(self, cell: Cell) -> bool:
        """Under `force`, only a result that came after the plan will do."""
        now, then = self._plan.survey.state(cell), self._plan.results.state(cell)
        return not now.done or (self._plan.force and now.result == then.result)

    def _claim(self, cell: Cell) -> bool:
        folder = self._plan.survey.cell_folder(cell)
        folder.path.mkdir(parents=True, exist_ok=True)
        self._held[cell.id] = folder.lock.open("a")
        return _lock(self._held[cell.id], fcntl.LOCK_EX)


def _lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
