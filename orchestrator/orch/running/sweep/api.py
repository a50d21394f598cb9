"""The verbs `sweep` and `ui`. Heavy libraries are imported inside them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from orch.api import RESULTS

if TYPE_CHECKING:
    from orch.running.sweep.run import SweepReport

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
    from orch.running.site import Where
    from orch.running.sweep.load import load_sweep
    from orch.running.sweep.run import run_sweep

    where = Where(in_process, workers, address)
    loaded = load_sweep(Path(spec).expanduser(), profile)
    folder = Path(results).expanduser()
    return run_sweep(loaded, folder, keep_stale, where, quiet)


def ui(
    *, results: str | Path = RESULTS, port: int = PORT, on_ready: Callable[[str], None] = print
) -> None:
    """Serve MLflow's UI on loopback until interrupted. `on_ready` is told its address."""
    from orch.tracking.ui import serve

    serve(Path(results).expanduser(), port, on_ready)
