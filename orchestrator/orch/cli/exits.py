"""How a command ends."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer

from orch_methods.errors import InputError

CELL_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


@contextmanager
def plain_errors() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as schedulers stop a job
    try:
        yield
    except InputError as error:
        exit_if_any([str(error)], BAD_INPUT)
    except OSError as error:
        exit_if_any([f"{error}. Finished cells are kept."], CELL_FAILED)
    except KeyboardInterrupt:
        exit_if_any(["Stopped. Finished cells are kept; run it again to carry on."], INTERRUPTED)


def exit_if_any(messages: Iterable[str], status: int) -> None:
    if text := "\n".join(messages):
        typer.echo(text, err=True)
        raise typer.Exit(status)
