"""The verbs. Each raises InputError, with nothing trained, for a bad spec, dataset or argument.

Heavy libraries are imported inside the functions, so that `orch --help` is quick.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from orch_methods.errors import InputError
from orch_methods.files import write_text

if TYPE_CHECKING:
    import pandas as pd

    from orch.catalogue import Method
    from orch.reporting.write import Report
    from orch.running.plan import Plan
    from orch.running.status import Status
    from orch_methods.conformance.verdicts import Verdict

RESULTS, SPECS = Path("results"), Path("specs")

Only = str | Sequence[str] | None


def plan(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
    keep_stale: bool = False,
) -> Plan:
    """Say which cells are done, stale and to do. What would stop a run is in `.problems`."""
    from orch.reporting.layout import layouts
    from orch.running.preflight import find_problems

    planned = _open(spec, results, profile, only, keep_stale)
    planned.problems = find_problems(planned)
    if not planned.problems:
        layouts(planned)
    return planned


def run(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
    keep_stale: bool = False,
    in_process: bool = False,
    workers: int | None = None,
    address: str | None = None,
    keep_model: bool = False,
    quiet: bool = False,
) -> Report:
    """Train what is missing or stale, then write the report. Failed cells are in `.failed`."""
    from orch.reporting.write import write_report
    from orch.running.runner import Runner
    from orch.running.site import Where

    where = Where(in_process, workers, address)
    planned = plan(spec, results=results, profile=profile, only=only, keep_stale=keep_stale)
    if planned.problems:
        raise InputError("\n".join(planned.problems))
    runner = Runner(planned, quiet, keep_model)
    runner.run(where)
    written = write_report(planned)
    written.trained, written.failed = runner.trained, runner.failed
    return written


def report(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
) -> Report:
    """Write the tables and accuracy.parquet from the cells that have finished."""
    from orch.reporting.write import write_report

    return write_report(_open_finished(spec, results, profile, only))


def status(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
) -> Status:
    """Which cells are running, have failed (and why), have finished or are still to do."""
    from orch.running.status import status_of

    return status_of(_open(spec, results, profile, only))


def node(
    address: str,
    *,
    head: bool = False,
    cpus: int | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Be a node of the cluster whose head is at `address`, until interrupted.

    `on_ready` is told the head's address.
    """
    from orch.running.ray.node import serve

    serve(address, head, cpus, on_ready)


def copy_specs(folder: str | Path = SPECS) -> list[Path]:
    """Copy the bundled specs into `folder`. If one is there with other content, copy none."""
    bundled = sorted((Path(__file__).parent / "specs").glob("*.yaml"))
    texts = {Path(folder).expanduser() / each.name: each.read_text("utf-8") for each in bundled}
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists and differs; name another folder")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def methods(name: str | None = None) -> list[Method]:
    """Every method, or the one named, with its options, defaults and source."""
    from orch.catalogue import describe
    from orch_methods.registry import METHODS

    return [describe(each) for each in ([name] if name else METHODS)]


def check(method: str, on_verdict: Callable[[Verdict], None] = lambda _: None) -> list[Verdict]:
    """Run the conformance checks. A verdict's `.fault` is None if its check passed."""
    from orch_methods.conformance.verdicts import verdicts

    found = []
    for verdict in verdicts(method):
        on_verdict(verdict)
        found.append(verdict)
    return found


def load_accuracy(
    spec: str | Path, *, results: str | Path = RESULTS, profile: str | None = None
) -> pd.DataFrame:
    """The counts, as in accuracy.parquet: a row for each entry of each finished cell's matrix."""
    from orch.reporting.frames import accuracy_table

    return accuracy_table(_open_finished(spec, results, profile)).to_pandas()


def load_metrics(
    spec: str | Path, *, results: str | Path = RESULTS, profile: str | None = None
) -> pd.DataFrame:
    """The summary metrics: a row for each readout of each finished cell."""
    from orch.reporting.frames import metrics_frame

    return metrics_frame(_open_finished(spec, results, profile))


def _open(
    spec: str | Path, results: str | Path, profile: str | None, only: Only, keep_stale: bool = False
) -> Plan:
    from orch.running.plan import Plan
    from orch.spec.load import load_spec

    names = [only] if isinstance(only, str) else list(only or ())
    loaded = load_spec(Path(spec).expanduser(), profile)
    return Plan(loaded, Path(results).expanduser(), names, keep_stale)


def _open_finished(
    spec: str | Path, results: str | Path, profile: str | None, only: Only = None
) -> Plan:
    planned = _open(spec, results, profile, only)
    if not (planned.results / "cells").is_dir():
        raise InputError(f"{results} holds no results; run the spec first, or name its folder")
    return planned
