"""What a Tune trial does: one draw's training, for one seed after another."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orch.results.cells import CellFolder
from orch.running import worker
from orch.running.ray.requests import Request
from orch.running.worker import Failure
from orch_methods.cell import Cell
from orch_methods.progress import Progress
from orch_methods.training.record import Record

News = Progress | list[Record] | Failure | None  # None at the start, records after each task
Tell = Callable[[int, News], None]  # with the training's place in its job


@dataclass(frozen=True)
class Job:
    number: int
    trainings: list[tuple[Cell, ...]]
    folder: Path

    def __repr__(self) -> str:
        return f"job {self.number}"  # Tune names things after this


def work(job: Job, request: Request, tell: Tell) -> None:
    """`tell` ends it by raising a BaseException, as Tune's `report` does once it is stopped."""
    for place, cells in enumerate(job.trainings):
        training = worker.Job(cells, request, CellFolder(job.folder, cells[0].id).checkpoints)
        report = partial(tell, place)
        outcome = worker.work(training, report, partial(_tested, training, report))
        if isinstance(outcome, Failure):
            report(outcome)
            return


def _tested(training: worker.Job, report: worker.OnTask, records: list[Record]) -> None:
    try:
        report(records)
    except BaseException:  # the driver has stored them, and wants no more
        worker.drop_local_checkpoints(training)
        raise
