"""One training, for a run or a sweep, and what the driver does with all that comes of it."""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from orch.results.cells import CellFolder, Result
from orch.running.ray.requests import Request
from orch_methods.cell import Cell
from orch_methods.progress import Progress
from orch_methods.training.record import Record


class Trained(NamedTuple):
    records: list[Record]
    model: bytes | None


class Failure(NamedTuple):
    reason: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        if isinstance(error, SystemExit):
            reason = f"the method called sys.exit({error.code!r})"
        return cls(reason, "".join(traceback.format_exception(error)))


class Job(NamedTuple):
    cells: tuple[Cell, ...]
    """They differ only in inference-only options. The first has the checkpoints."""
    request: Request
    results: Path
    """Absolute, as the driver sees it."""
    keep_model: bool = False

    @property
    def folders(self) -> list[CellFolder]:
        return [CellFolder(self.results, cell.id) for cell in self.cells]

    def queue(self) -> None:
        """It makes the folders, which is how a worker tells that it can see them."""
        for folder in self.folders:
            folder.log("queued")

    def note(self, progress: Progress | None) -> None:
        for cell, folder in zip(self.cells, self.folders, strict=True):
            folder.log(str(progress or f"started {cell}"))

    def save(self, records: Sequence[Record], model: bytes | None = None) -> list[Result]:
        results = [Result.of(*pair) for pair in zip(self.cells, records, strict=True)]
        # Saving drops a cell's checkpoints, so the first goes last.
        for folder, result in reversed(list(zip(self.folders, results, strict=True))):
            folder.save(result, model)
            for line in (*result.record.warnings, "finished"):
                folder.log(line)
        return results

    def fail(self, failure: Failure) -> str:
        """The reason, and where the rest is."""
        for folder in self.folders:
            folder.fail(*failure)
            folder.log(f"failed: {failure.reason}")
        return f"{failure.reason} ({self.folders[0].error})"
