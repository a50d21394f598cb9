"""The verbs `sweep` and `ui`. Heavy libraries are imported inside them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.api import RESULTS

if TYPE_CHECKING:
    from orchestrator.sweep.run import SweepReport

PORT = 5000


def sweep(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    keep_stale: bool = False,
    in_process: bool = False,
    workers: int | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> SweepReport:
    """Search on validation images, and write the winner's spec. Failed trials are in `.failed`."""
    from orchestrator.execution.site import Where
    from orchestrator.sweep.load import load_sweep
    from orchestrator.sweep.run import run_sweep

    where = Where(in_process, workers, address)
    loaded = load_sweep(Path(spec).expanduser(), profile)
    folder = Path(results).expanduser()
    return run_sweep(loaded, folder, keep_stale, where, quiet)


def ui(
    *, results: str | Path = RESULTS, port: int = PORT, on_ready: Callable[[str], None] = print
) -> None:
    """Serve MLflow's UI on loopback until interrupted. `on_ready` is told its address."""
    from orchestrator.store.ui import serve

    serve(Path(results).expanduser(), port, on_ready)
