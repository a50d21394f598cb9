"""Training what a plan lacks, and storing each result as it arrives."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cached_property, partial
from typing import Any

import joblib
import psutil

from methods.errors import InputError
from methods.progress import Progress
from orchestrator.execution.claims import Claims, is_claimed
from orchestrator.execution.cluster import cluster_ray, private_ray
from orchestrator.execution.dispatch import POLL_SECONDS, Dispatcher
from orchestrator.execution.display import Display
from orchestrator.execution.plan import Plan, Training, counted
from orchestrator.execution.preflight import prepare
from orchestrator.execution.rates import note_rate
from orchestrator.execution.requests import Request, machines, refuse_impossible, usual_request
from orchestrator.execution.slots import choose_slots
from orchestrator.execution.worker import Failure, Job, Trained, work
from orchestrator.store.cells import Result
from orchestrator.store.index import Index
from orchestrator.store.metrics import by_readout, summary


class Runner:
    def __init__(self, plan: Plan, quiet: bool, keep_model: bool = False) -> None:
        self._plan, self._keep_model = plan, keep_model
        self._display = Display(plan.trainings, quiet)
        self._claims = Claims(plan)
        self._trainings = {each.cells[0].training_id: each for each in plan.trainings}
        self.trained: list[str] = []
        self.failed: dict[str, str] = {}

    def run(self, in_process: bool, workers: int | None, address: str | None = None) -> None:
        self._display.say(self._plan.summary)
        for folder in map(self._plan.folder, self._plan.done):
            if folder.checkpoints.exists() and not is_claimed(folder):
                folder.drop_spent_checkpoints()
        if self._trainings:
            with self._display, self._claims:
                if address:
                    self._on_cluster(address, workers)
                else:
                    self._on_this_machine(in_process, workers)
            self._plan.forget_results()

    def _on_this_machine(self, in_process: bool, workers: int | None) -> None:
        asked, share = {cell.resources for cell in self._plan.pending}, self._gpu_share()
        slots = choose_slots(len(self._trainings), 1 if in_process else workers, share)
        usual = Request(slots.threads, min(slots.gpus, 1))
        cores = max(joblib.cpu_count(), slots.workers)
        self._prepare(usual, [Request(cores, slots.gpus, psutil.virtual_memory().total)])
        where = "this process" if in_process else counted(slots.workers, "Ray worker")
        self._display.say(
            f"training on {'CUDA' if slots.gpus and share else 'the CPU'}, in {where}"
        )
        if not in_process:
            cpus = min(cores, slots.workers * max(each.cpus or usual.cpus for each in asked))
            with private_ray(slots, cpus) as ray:
                self._refuse_impossible(usual, machines(ray))  # Ray keeps some memory for itself
                room = max(cpus // (each.cpus or usual.cpus) for each in asked)
                self._dispatch(ray, usual, slots.workers if room > slots.workers else None)
            return
        for job in self._jobs(usual):
            if job:
                self._store(job, work(job, partial(self._note, job)))
            else:
                time.sleep(POLL_SECONDS)

    def _on_cluster(self, address: str, workers: int | None) -> None:
        with cluster_ray(address) as ray:
            nodes = machines(ray)
            self._prepare(usual := usual_request(nodes, self._gpu_share()), nodes)
            gpus = counted(int(sum(node.gpus for node in nodes)), "GPU")
            self._display.say(f"training on {counted(len(nodes), 'node')}, with {gpus}")
            self._dispatch(ray, usual, workers)

    def _gpu_share(self) -> float:
        """The smallest part of a GPU that a cell asks for; 0 if none wants any."""
        asked = {cell.resources.gpus for cell in self._plan.pending}
        return min((share or 1 for share in asked if share != 0), default=0)

    def _prepare(self, usual: Request, nodes: list[Request]) -> None:
        self._refuse_impossible(usual, nodes)
        prepare(self._plan, self._display.say)

    def _refuse_impossible(self, usual: Request, nodes: list[Request]) -> None:
        pending = {cell.id for cell in self._plan.pending}
        grids = {cell.resources: grid for cell, grid in self._plan.members if cell.id in pending}
        for asked, grid in grids.items():
            try:
                refuse_impossible(Request.of(asked, usual), nodes)
            except InputError as error:
                raise self._plan.spec.document.error(grid.locate(error.key), str(error)) from None

    def _dispatch(self, ray: Any, usual: Request, at_most: int | None) -> None:
        jobs = (job and (job, job.request) for job in self._jobs(usual))
        with redirect_stdout(sys.stderr):  # Ray prints a worker's death where the tables go
            Dispatcher(ray, work, self._note, self._store, at_most).run(jobs)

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
