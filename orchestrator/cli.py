"""The `orch` command. Tables go to standard output; progress and errors to standard error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from methods.errors import InputError
from orchestrator import api

CELL_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Run class-incremental learning benchmarks from a YAML spec.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.")]
Results = Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="One of the spec's profiles.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only this experiment or table. May be repeated."),
]
KeepStale = Annotated[
    bool, typer.Option("--keep-stale", help="Accept results whose data, weights or code changed.")
]
InProcess = Annotated[bool, typer.Option("--in-process", help="No Ray, for a debugger.")]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="Trainings at once. Default: one a GPU, or as cores allow."),
]


@app.command()
def run(
    spec: Spec,
    results: Results = api.RESULTS,
    profile: Profile = None,
    only: Only = None,
    keep_stale: KeepStale = False,
    in_process: InProcess = False,
    workers: Workers = None,
) -> None:
    """Train what is missing, then write the report."""
    with _plain_errors():
        written = api.run(
            spec,
            results=results,
            profile=profile,
            only=only,
            keep_stale=keep_stale,
            in_process=in_process,
            workers=workers,
        )
    typer.echo(written)
    typer.echo(f"Written to {written.folder}", err=True)
    _exit_if_any((f"failed: {reason}" for reason in written.failed.values()), CELL_FAILED)


@app.command()
def plan(
    spec: Spec,
    results: Results = api.RESULTS,
    profile: Profile = None,
    only: Only = None,
    keep_stale: KeepStale = False,
) -> None:
    """Say which cells are done, stale and to do. Trains nothing."""
    with _plain_errors():
        planned = api.plan(spec, results=results, profile=profile, only=only, keep_stale=keep_stale)
        text = str(planned)
    typer.echo(text)
    _exit_if_any(planned.problems, BAD_INPUT)


@app.command()
def report(
    spec: Spec, results: Results = api.RESULTS, profile: Profile = None, only: Only = None
) -> None:
    """Write the tables from the finished cells. Trains nothing."""
    with _plain_errors():
        written = api.report(spec, results=results, profile=profile, only=only)
    typer.echo(written)
    typer.echo(f"Written to {written.folder}", err=True)


@app.command()
def methods(name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None) -> None:
    """List the methods; for one, its options, defaults and source."""
    with _plain_errors():
        found = api.methods(name)
    for method in found:
        typer.echo(method if name else f"{method.name:<12}{method.summary}")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _exit_if_any([str(error)], BAD_INPUT)
    except OSError as error:
        _exit_if_any([f"{error}. Finished cells are kept."], CELL_FAILED)
    except KeyboardInterrupt:
        _exit_if_any(["Stopped. Finished cells are kept; run it again to carry on."], INTERRUPTED)


def _exit_if_any(messages: Iterable[str], status: int) -> None:
    if text := "\n".join(messages):
        typer.echo(text, err=True)
        raise typer.Exit(status)
