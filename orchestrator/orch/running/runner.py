"""Training what a plan lacks, and storing each result as it arrives."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cached_property, partial

from orch.results.cells import Result
from orch.results.metrics import by_readout, summary
from orch.running.claims import Claims, is_claimed
from orch.running.display import Display
from orch.running.plan import Plan, Training
from orch.running.rates import note_rate
from orch.running.ray.dispatch import POLL_SECONDS, Dispatcher
from orch.running.ray.requests import Request
from orch.running.site import Site, Where, open_site
from orch.running.worker import Failure, Job, Trained, work
from orch.tracking.index import Index
from orch_methods.progress import Progress


class Runner:
    def __init__(self, plan: Plan, quiet: bool, keep_model: bool = False) -> None:
        self._plan, self._keep_model = plan, keep_model
        self._display = Display(plan.trainings, quiet)
        self._claims = Claims(plan)
        self._trainings = {each.cells[0].training_id: each for each in plan.trainings}
        self.trained: list[str] = []
        self.failed: dict[str, str] = {}

    def run(self, where: Where) -> None:
        plan, say = self._plan, self._display.say
        say(plan.summary)
        for folder in map(plan.folder, plan.done):
            if folder.checkpoints.exists() and not is_claimed(folder):
                folder.drop_spent_checkpoints()
        if not self._trainings:
            return
        pending = {cell.id for cell in plan.pending}
        asked = {cell.resources: grid for cell, grid in plan.members if cell.id in pending}
        with (
            self._display,
            self._claims,
            open_site(where, plan, asked, len(self._trainings), say) as site,
        ):
            self._train(site)
        plan.forget_results()

    def _train(self, site: Site) -> None:
        jobs = self._jobs(site.usual)
        if site.ray:
            dispatcher = Dispatcher(site.ray, work, self._note, self._store, site.at_most)
            with redirect_stdout(sys.stderr):  # Ray prints a worker's death where the tables go
                dispatcher.run(job and (job, job.request) for job in jobs)
            return
        for job in jobs:
            if job:
                self._store(job, work(job, partial(self._note, job)))
            else:
                time.sleep(POLL_SECONDS)

    def _jobs(self, usual: Request) -> Iterator[Job | None]:
        told = False
        for claim in self._claims.each():
            if claim is None:
                if not told:
                    self._display.say("waiting for cells that another run is training")
                told = True
                yield None
            elif cells := claim[1]:
                for cell in cells:
                    folder = self._plan.folder(cell)
                    folder.log("queued")
                    if folder.is_damaged():
                        self._display.say(f"the result in {folder.path} is damaged; training again")
                checkpoints = self._plan.folder(cells[0]).checkpoints.absolute()
                request = Request.of(cells[0].resources, usual)
                yield Job(cells, request, checkpoints, self._keep_model)
            else:
                self._end(claim[0], "finished by another run")

    @cached_property
    def _index(self) -> Index:
        return Index(self._plan.results)

    def _note(self, job: Job, progress: Progress | None) -> float:
        for cell in job.cells:
            self._plan.folder(cell).log(str(progress or f"started {cell}"))
        self._display.update(self._trainings[job.cells[0].training_id], progress)
        return progress.fraction if progress else 0

    def _store(self, job: Job, outcome: Trained | Failure | Exception) -> None:
        training = self._trainings[job.cells[0].training_id]
        if not isinstance(outcome, Trained):
            failure = outcome if isinstance(outcome, Failure) else Failure.of(outcome)
            self._fail(job, failure)
            self._end(training, f"FAILED: {failure.reason}")
            return
        results = [Result.of(*pair) for pair in zip(job.cells, outcome.records, strict=True)]
        for cell, result in zip(job.cells, results, strict=True):
            self._plan.folder(cell).save(result, outcome.model)
            self._plan.folder(cell).log("finished")
        self.trained += [cell.id for cell in job.cells]
        note_rate(job.cells[0], training.work, outcome.records[0])
        metrics = summary(next(iter(by_readout(outcome.records[0].matrix).values())))
        self._end(training, f"average {metrics['average']:.2f}, last {metrics['last']:.2f}")
        try:
            for result in results:
                self._index.add(result)
        except Exception as error:  # the result is safe, and the report indexes it again
            logging.getLogger(__name__).warning("MLflow did not take a result: %s", error)

    def _fail(self, job: Job, failure: Failure) -> None:
        for cell in job.cells:
            folder = self._plan.folder(cell)
            folder.fail(*failure)
            folder.log(f"failed: {failure.reason}")
            self.failed[cell.id] = f"{cell}: {failure.reason} ({folder.error})"

    def _end(self, training: Training, outcome: str) -> None:
        self._claims.release(training.cells)
        self._display.end(training, outcome)
