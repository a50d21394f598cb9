"""A private Ray on loopback, and calls spread over it."""

import gc
import logging
import os
import secrets
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

from methods.errors import InputError
from orchestrator.execution.slots import Slots
from orchestrator.loopback import stay_on_loopback

CRASH_RETRIES = 2
POLL_SECONDS = 0.2

Job = TypeVar("Job")
Tell = Callable[[Any], None]


def map_on_ray(
    function: Callable[[Job, Tell], Any],
    jobs: list[Job],
    slots: Slots,
    on_message: Callable[[Job, Any], None],
    on_return: Callable[[Job, Any], None],
) -> None:
    """Call `function(job, tell)` as one Ray task for each job, in order, on one GPU if any.

    What it passes to `tell` reaches `on_message`. What it returns reaches `on_return`, as does
    Ray's error if its process keeps dying.
    """
    with private_ray(slots) as ray:
        inbox = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Inbox).remote()
        # A process stays on the GPU that it first used, so with several, each task gets a new one.
        task = ray.remote(
            num_gpus=min(slots.gpus, 1), max_calls=int(slots.gpus > 1), max_retries=CRASH_RETRIES
        )(_call)
        waiting = deque(enumerate(jobs))
        running: dict[Any, Job] = {}
        while waiting or running:
            # Twice the workers, so that none is idle while the driver stores a result.
            while waiting and len(running) < 2 * slots.workers:
                number, job = waiting.popleft()
                running[task.remote(function, job, number, inbox)] = job
            ready, _ = ray.wait(list(running), timeout=POLL_SECONDS)
            for number, message in ray.get(inbox.drain.remote()):
                on_message(jobs[number], message)
            for reference in ready:
                try:
                    value = ray.get(reference)
                except ray.exceptions.RayError as error:
                    value = error
                on_return(running.pop(reference), value)


@contextmanager
def private_ray(slots: Slots) -> Iterator[Any]:
    stay_on_loopback()
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # else Ray writes one to ~/.ray
    import ray

    if ray.is_initialized():
        raise InputError(
            "this process is already connected to Ray; shut it down, or run in-process"
        )
    # Ray's sockets go in here, and a socket's path may have only 107 bytes.
    short = os.environ.get("RAY_TMPDIR", "/tmp")
    with (
        tempfile.TemporaryDirectory(
            prefix="orch-", dir=short, ignore_cleanup_errors=True
        ) as folder,
        # Ray read this from the environment on import, which may have come before ours.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with statistics off, the API server asks cloud metadata addresses where it is.
        patch("ray._private.node.Node.start_api_server"),
    ):
        try:
            ray.init(
                address="local",
                num_cpus=slots.workers,
                num_gpus=slots.gpus,
                object_store_memory=100 * 2**20,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
            yield ray
        finally:
            ray.shutdown()


class _Inbox:
    def __init__(self) -> None:
        self._messages: list[tuple[int, Any]] = []

    def put(self, number: int, message: Any) -> None:
        self._messages.append((number, message))

    def drain(self) -> list[tuple[int, Any]]:
        messages, self._messages = self._messages, []
        return messages


def _call(function: Callable[[Job, Tell], Any], job: Job, number: int, inbox: Any) -> Any:
    # Waiting keeps a job's messages ahead of its return value. With `ray.get`, the task would give
    # up its CPU meanwhile, and Ray would start one task too many.
    value = function(job, lambda message: inbox.put.remote(number, message).future().result())
    gc.collect()
    gc.freeze()  # what is left is libraries; later collections need not walk them again
    return value
