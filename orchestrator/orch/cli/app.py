"""The `orch` command. Tables go to standard output; progress and errors to standard error."""

import atexit
import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from orch import api
from orch.cli import data, sweep
from orch.cli.exits import BAD_INPUT, CELL_FAILED, exit_if_any, plain_errors
from orch.cli.flags import (
    Address,
    Force,
    InProcess,
    KeepStale,
    Only,
    Profile,
    Results,
    Spec,
    Workers,
)

app = typer.Typer(
    help="Run class-incremental learning benchmarks from a YAML spec.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _collect_garbage_less_often() -> None:
    # Walking torch's and MLflow's objects again and again takes a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(_skip_the_last_collections)


def _skip_the_last_collections() -> None:
    if "triton" not in sys.modules:  # it would print a page about the objects that are left
        gc.freeze()


@app.command()
def run(
    spec: Spec,
    results: Results = api.RESULTS,
    profile: Profile = None,
    only: Only = None,
    keep_stale: KeepStale = False,
    force: Force = False,
    in_process: InProcess = False,
    workers: Workers = None,
    address: Address = None,
    keep_model: Annotated[
        bool,
        typer.Option("--keep-model", help="Save each newly trained learner beside its result."),
    ] = False,
) -> None:
    """Train what is missing, then write the report."""
    with plain_errors():
        written = api.run(
            spec,
            results=results,
            profile=profile,
            only=only,
            keep_stale=keep_stale,
            force=force,
            in_process=in_process,
            workers=workers,
            address=address,
            keep_model=keep_model,
        )
    typer.echo(written)
    typer.echo(written.whereabouts, err=True)
    exit_if_any((f"failed: {reason}" for reason in written.failed.values()), CELL_FAILED)


@app.command()
def plan(
    spec: Spec,
    results: Results = api.RESULTS,
    profile: Profile = None,
    only: Only = None,
    keep_stale: KeepStale = False,
    force: Force = False,
) -> None:
    """Say which cells are done, stale and to do. Trains nothing."""
    with plain_errors():
        planned = api.plan(
            spec, results=results, profile=profile, only=only, keep_stale=keep_stale, force=force
        )
        text = str(planned)
    typer.echo(text)
    exit_if_any(planned.problems, BAD_INPUT)


@app.command()
def report(
    spec: Spec, results: Results = api.RESULTS, profile: Profile = None, only: Only = None
) -> None:
    """Write the tables from the finished cells. Trains nothing."""
    with plain_errors():
        written = api.report(spec, results=results, profile=profile, only=only)
    typer.echo(written)
    typer.echo(written.whereabouts, err=True)


@app.command()
def accept(
    spec: Spec, results: Results = api.RESULTS, profile: Profile = None, only: Only = None
) -> None:
    """Take stale results as current, after an edit that cannot change them."""
    with plain_errors():
        typer.echo(api.accept(spec, results=results, profile=profile, only=only))


@app.command()
def status(
    spec: Spec, results: Results = api.RESULTS, profile: Profile = None, only: Only = None
) -> None:
    """Show the running, failed and finished cells."""
    with plain_errors():
        typer.echo(api.status(spec, results=results, profile=profile, only=only))


@app.command()
def node(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="The head's address.")],
    head: Annotated[bool, typer.Option("--head", help="This machine is the head.")] = False,
    cpus: Annotated[
        int | None, typer.Option(metavar="N", help="The cores to offer. Default: all.")
    ] = None,
) -> None:
    """Make this machine a node of a cluster, for --address."""

    def announce(found: str) -> None:
        typer.echo(f"Ready for --address {found}  (Ctrl-C stops)")

    with plain_errors(), suppress(KeyboardInterrupt):
        api.node(address, head=head, cpus=cpus, on_ready=announce)


@app.command()
def specs(folder: Annotated[Path, typer.Argument(metavar="[FOLDER]")] = api.SPECS) -> None:
    """Copy the bundled specs into a folder; by default ./specs."""
    with plain_errors():
        typer.echo("\n".join(map(str, api.copy_specs(folder))))


@app.command()
def methods(name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None) -> None:
    """List the methods; for one, its options, defaults and source."""
    with plain_errors():
        found = api.methods(name)
    for method in found:
        typer.echo(method if name else f"{method.name:<13}{method.summary}")


@app.command()
def check(method: Annotated[str, typer.Argument(metavar="METHOD")]) -> None:
    """Run the conformance checks on a method: an id, or path/to/file.py:ClassName."""
    with plain_errors():
        found = api.check(method, typer.echo)
    if any(verdict.fault for verdict in found):
        raise typer.Exit(CELL_FAILED)


app.add_typer(sweep.app)
app.add_typer(data.app, name="data")
