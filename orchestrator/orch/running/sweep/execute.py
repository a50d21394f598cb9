"""Running a search's jobs, in this process or on Ray Tune."""

from contextlib import suppress
from functools import partial

from orch.running.ray.requests import Request, machines
from orch.running.site import Site
from orch.running.sweep.search import Search
from orch.running.sweep.worker import Job, News, work
from orch_methods.cell import Resources


def execute(search: Search, site: Site, asked: Resources) -> None:
    request = Request.of(asked, site.usual)
    if site.ray:
        from orch.running.ray.tune import run_on_tune

        room = sum(map(request.times_in, machines(site.ray)))
        run_on_tune(search, request, min(room, site.at_most or search.jobs_left))
        return
    for job in iter(search.next_job, None):
        with suppress(_Over):
            work(job, request, partial(_tell, search, job))


class _Over(BaseException):
    """Not an Exception, which would count as the training's own failure."""


def _tell(search: Search, job: Job, place: int, news: News) -> None:
    if not search.hear(job, place, news):
        raise _Over
