"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

import typer

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.")]
Results = Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="One of the spec's profiles.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only this experiment or table. May be repeated."),
]
KeepStale = Annotated[
    bool, typer.Option("--keep-stale", help="Do not redo stale cells; tables mark them.")
]
Force = Annotated[bool, typer.Option("--force", help="Train the chosen cells again, even if done.")]
InProcess = Annotated[bool, typer.Option("--in-process", help="No Ray, for a debugger.")]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="Trainings at once. Default: one a GPU, or as cores allow."),
]
Address = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="A Ray cluster, or auto. Default: a private local one."),
]
