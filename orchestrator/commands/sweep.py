"""`orch sweep` and `orch ui`."""

import typer

app = typer.Typer()
