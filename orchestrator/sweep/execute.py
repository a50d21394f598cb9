"""Where a search's jobs run: in this process, on a private Ray, or on a cluster."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from methods.errors import InputError
from orchestrator.execution.cluster import cluster_ray, private_ray
from orchestrator.execution.plan import counted
from orchestrator.execution.requests import Request, machines, refuse_impossible, usual_request
from orchestrator.execution.slots import choose_slots
from orchestrator.sweep.load import Sweep
from orchestrator.sweep.search import Search
from orchestrator.sweep.worker import Job, News, work


def execute(
    sweep: Sweep,
    search: Search,
    in_process: bool,
    workers: int | None,
    address: str | None,
    say: Callable[[str], None],
) -> None:
    asked = sweep.grid.settings["resources"].values[0]
    share = 1 if asked.gpus is None else asked.gpus
    slots = choose_slots(search.jobs_left, 1 if in_process else workers, share)
    request = Request.of(asked, Request(slots.threads, min(slots.gpus, 1)))
    if in_process:
        say(f"training on {'CUDA' if request.gpus else 'the CPU'}, in this process")
        for job in iter(search.next_job, None):
            with suppress(_Over):
                work(job, request, partial(_tell, search, job))
        return
    with (
        cluster_ray(address) if address else private_ray(slots, slots.workers * request.cpus) as ray
    ):
        from orchestrator.sweep.tune import run_on_tune

        nodes = machines(ray)
        if address:
            request = Request.of(asked, usual_request(nodes, share))
        try:
            refuse_impossible(request, nodes)
        except InputError as error:
            raise sweep.spec.document.error(sweep.grid.locate(error.key), str(error)) from None
        room = min(sum(map(request.times_in, nodes)), workers or search.jobs_left)
        say(
            f"training on {'CUDA' if request.gpus else 'the CPU'}, in {counted(room, 'Ray worker')}"
        )
        run_on_tune(search, request, room)


class _Over(BaseException):
    """Not an Exception, which would count as the training's own failure."""


def _tell(search: Search, job: Job, place: int, news: News) -> None:
    if not search.hear(job, place, news):
        raise _Over
