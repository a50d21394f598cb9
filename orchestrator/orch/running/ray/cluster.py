"""Connecting to Ray: a private one on loopback, or the user's cluster."""

import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

from orch.loopback import stay_on_loopback
from orch.running.ray.janitor import swept_folder
from orch.running.ray.slots import Slots
from orch_methods.errors import InputError
from orch_methods.files import require_room

CONNECT_SECONDS = 10
OBJECT_STORE_BYTES = 100 * 2**20  # only jobs and results pass through it


@contextmanager
def private_ray(slots: Slots, cpus: int | None = None) -> Iterator[Any]:
    """With one CPU for each worker, unless `cpus` says otherwise."""
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # else Ray writes one to ~/.ray
    with (
        own_processes() as folder,
        _connected(
            address="local",
            num_cpus=cpus or slots.workers,
            num_gpus=slots.gpus,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            _temp_dir=folder,
        ) as ray,
    ):
        yield ray


@contextmanager
def cluster_ray(address: str) -> Iterator[Any]:
    """`address` is the head's HOST:PORT, or `auto`. This machine must be one of the nodes."""
    if address != "auto":
        reach(address)
    with _no_lookups(), _connected(address=address) as ray:
        yield ray


@contextmanager
def own_processes() -> Iterator[str]:
    """A folder for the Ray processes that start meanwhile. None contacts an outside address."""
    require_room(parent := os.environ.get("RAY_TMPDIR", "/tmp"), "RAY_TMPDIR")
    os.environ.setdefault("RAY_worker_niceness", str(os.nice(0)))  # Ray's own is 15
    with (
        _no_lookups(),
        swept_folder(parent) as folder,
        # Even with statistics off, the API server asks cloud metadata addresses where it is.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield folder


def watch_room() -> None:
    """With no room for their logs, Ray's workers die at their start, and it tries for ever."""
    import ray

    require_room(ray.get_runtime_context().get_temp_dir(), "RAY_TMPDIR")


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f'the address should be HOST:PORT; found "{address}"')
    return host.strip("[]"), int(port)


def reach(address: str) -> str:
    """This machine's IP address, as the head sees it. Ray itself would keep trying for minutes."""
    try:
        with socket.create_connection(split_address(address), CONNECT_SECONDS) as connection:
            return str(connection.getsockname()[0])
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from None


def _no_lookups() -> AbstractContextManager[object]:
    """Else Ray swaps 127.0.0.1 for the address on this machine's route to a public DNS server."""
    stay_on_loopback()
    # Ray read this from the environment on import, which may have come before ours.
    return patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)


@contextmanager
def _connected(**settings: Any) -> Iterator[Any]:
    import ray

    if ray.is_initialized():
        raise InputError(
            "this process is already connected to Ray; shut it down, or run in-process"
        )
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        try:
            ray.init(log_to_driver=False, logging_level=logging.ERROR, **settings)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise InputError(f"cannot join Ray at {settings['address']}: {error}") from None
        if callable(on_sigterm) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put in its own
        yield ray
    finally:
        ray.shutdown()
