"""What a Tune trial does: one draw's training, for one seed after another."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from methods.cell import Cell
from methods.progress import Progress
from methods.training.protocol import run_cells
from methods.training.record import Record
from orchestrator.execution.requests import Request
from orchestrator.execution.worker import Failure
from orchestrator.store.cells import CellFolder

News = Progress | list[Record] | Failure  # the records come after each task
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
    torch.set_num_threads(request.cpus)
    device = torch.device("cuda" if request.gpus else "cpu")
    for place, cells in enumerate(job.trainings):

        def report(news: News, place: int = place) -> None:
            tell(place, news)

        gc.collect()  # a learner refers to itself, and the next one needs its memory
        try:
            run_cells(
                cells, device, report, CellFolder(job.folder, cells[0].id).checkpoints, report
            )
        except Exception as error:
            report(Failure.of(error))
            return
