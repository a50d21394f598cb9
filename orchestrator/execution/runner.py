"""Training what a plan lacks, and storing each result as it arrives."""

import logging
from functools import cached_property, partial

from methods.progress import Progress
from methods.training.record import Record
from orchestrator.execution.cluster import map_on_ray
from orchestrator.execution.display import Display
from orchestrator.execution.plan import Plan, Training, counted
from orchestrator.execution.preflight import prepare
from orchestrator.execution.slots import choose_slots
from orchestrator.execution.worker import Failure, work
from orchestrator.store.cells import Result
from orchestrator.store.index import Index
from orchestrator.store.metrics import by_readout, summary


class Runner:
    def __init__(self, plan: Plan, quiet: bool) -> None:
        self._plan = plan
        self._display = Display(plan.trainings, quiet)
        self.trained: list[str] = []
        self.failed: dict[str, str] = {}

    def run(self, in_process: bool, workers: int | None) -> None:
        trainings = self._plan.trainings
        self._display.say(self._plan.summary)
        if not trainings:
            return
        slots = choose_slots(len(trainings), 1 if in_process else workers)
        function = partial(work, self._plan.results.absolute(), slots)
        with self._display as display:
            prepare(self._plan, display.say)
            where = "this process" if in_process else counted(slots.workers, "Ray worker")
            display.say(f"training on {'CUDA' if slots.gpus else 'the CPU'}, in {where}")
            if in_process:
                for training in trainings:
                    self._store(training, function(training, partial(self._note, training)))
            else:
                map_on_ray(function, trainings, slots, self._note, self._store)
        self._plan.forget_results()

    @cached_property
    def _index(self) -> Index:
        return Index(self._plan.results)

    def _note(self, training: Training, progress: Progress | None) -> None:
        for cell in training.cells:
            self._plan.folder(cell).log(str(progress or f"started {cell}"))
        self._display.update(training, progress)

    def _store(self, training: Training, outcome: list[Record] | Failure | Exception) -> None:
        if isinstance(outcome, Exception):
            outcome = Failure.of(outcome)
        if isinstance(outcome, Failure):
            self._fail(training, outcome)
            return
        results = [Result.of(*pair) for pair in zip(training.cells, outcome, strict=True)]
        for cell, result in zip(training.cells, results, strict=True):
            self._plan.folder(cell).save(result)
            self._plan.folder(cell).log("finished")
            self.trained.append(cell.id)
        metrics = summary(next(iter(by_readout(outcome[0].matrix).values())))
        self._display.end(training, f"average {metrics['average']:.2f}, last {metrics['last']:.2f}")
        try:
            for result in results:
                self._index.add(result)
        except Exception as error:  # the result is safe, and the report indexes it again
            logging.getLogger(__name__).warning("MLflow did not take a result: %s", error)

    def _fail(self, training: Training, failure: Failure) -> None:
        for cell in training.cells:
            folder = self._plan.folder(cell)
            folder.fail(*failure)
            folder.log(f"failed: {failure.reason}")
            self.failed[cell.id] = f"{cell}: {failure.reason} ({folder.error})"
        self._display.end(training, f"FAILED: {failure.reason}")
