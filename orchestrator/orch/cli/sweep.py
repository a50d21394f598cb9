"""`orch sweep` and `orch ui`."""

import shlex
from contextlib import suppress
from typing import Annotated

import typer

from orch import api
from orch.api import RESULTS
from orch.cli.exits import CELL_FAILED, exit_if_any, plain_errors
from orch.cli.flags import (
    Address,
    InProcess,
    KeepStale,
    Profile,
    Results,
    Spec,
    Workers,
)

app = typer.Typer()

Port = Annotated[int, typer.Option(metavar="N", help="The port on 127.0.0.1; 0 takes a free one.")]


@app.command()
def sweep(
    spec: Spec,
    results: Results = RESULTS,
    profile: Profile = None,
    keep_stale: KeepStale = False,
    in_process: InProcess = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Search a method's options on validation images, and write the winner as a spec."""
    with plain_errors():
        found = api.sweep(
            spec,
            results=results,
            profile=profile,
            keep_stale=keep_stale,
            in_process=in_process,
            workers=workers,
            address=address,
        )
    typer.echo(found)
    if found.spec:
        command = ["orch", "run", str(found.spec)]
        command += [] if results == RESULTS else ["--results", str(results)]
        typer.echo(f"To test the winner: {shlex.join(command)}", err=True)
    exit_if_any((f"failed: {reason}" for reason in found.failed.values()), CELL_FAILED)


@app.command()
def ui(results: Results = RESULTS, port: Port = api.PORT) -> None:
    """Browse every result of the folder in MLflow's UI."""
    with plain_errors(), suppress(KeyboardInterrupt):
        api.ui(
            results=results, port=port, on_ready=lambda url: typer.echo(f"{url}  (Ctrl-C stops)")
        )
