"""The verbs. Each raises InputError, with nothing trained, for a bad spec, dataset or argument.

Heavy libraries are imported inside the functions, so that `orch --help` is quick.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from orch_methods.errors import InputError
from orch_methods.files import write_text

if TYPE_CHECKING:
    import pandas as pd

    from orch.catalogue import Method
    from orch.reporting.write import Report
    from orch.results.results import Results
    from orch.results.survey import Survey
    from orch.running.accepting import Accepted
    from orch.running.plan import Plan
    from orch.running.status import Status
    from orch.running.sweep.run import SweepReport
    from orch_methods.conformance.verdicts import Verdict

RESULTS, SPECS = Path("results"), Path("specs")
PORT = 5000

Only = str | Sequence[str] | None


def plan(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
    keep_stale: bool = False,
    force: bool = False,
) -> Plan:
    """Say which cells are done, stale and to do. What would stop a run is in `.problems`."""
    from orch.reporting.layout import layouts
    from orch.running.plan import Plan
    from orch.running.preflight import find_problems

    if force and keep_stale:
        raise InputError("give one of --force and --keep-stale")
    survey = _survey(spec, results, profile)
    planned = Plan(survey, survey.results(_names(only)), keep_stale, force)
    if problems := find_problems(planned):
        return replace(planned, problems=problems)
    layouts(planned.results)
    return planned


def run(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
    keep_stale: bool = False,
    force: bool = False,
    in_process: bool = False,
    workers: int | None = None,
    address: str | None = None,
    keep_model: bool = False,
    quiet: bool = False,
) -> Report:
    """Train what is missing or stale, then write the report. Failed cells are in `.failed`."""
    from orch.results.survey import Survey
    from orch.running.runner import Runner
    from orch.running.site import Where

    where = Where(in_process, workers, address)
    planned = plan(
        spec, results=results, profile=profile, only=only, keep_stale=keep_stale, force=force
    )
    if planned.problems:
        raise InputError("\n".join(planned.problems))
    runner = Runner(planned, quiet, keep_model)
    runner.run(where)
    survey, found = planned.survey, planned.results
    if planned.trainings:  # the data or the code may have changed meanwhile
        survey = Survey(survey.spec, survey.folder)
        found = survey.results(_names(only))
    return replace(_report(survey, found), trained=runner.trained, failed=runner.failed)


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
    return run_sweep(loaded, Path(results).expanduser(), keep_stale, where, quiet)


def accept(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
) -> Accepted:
    """Take results as current that only an edit of the code has made stale. Each records it."""
    from orch.running import accepting
    from orch.running.sweep.load import load_sweep
    from orch.running.sweep.run import accept_trials
    from orch.spec.document import Document

    path = Path(spec).expanduser()
    if isinstance(data := Document(path).data, dict) and "sweep" in data:
        return accept_trials(load_sweep(path, profile), Path(results).expanduser())
    survey = _finished(spec, results, profile)
    return accepting.accept(survey, survey.spec.cells(survey.spec.select(_names(only))))


def report(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
) -> Report:
    """Write the tables and accuracy.parquet from the cells that have finished."""
    survey = _finished(spec, results, profile)
    return _report(survey, survey.results(_names(only)))


def status(
    spec: str | Path,
    *,
    results: str | Path = RESULTS,
    profile: str | None = None,
    only: Only = None,
) -> Status:
    """Which cells are running, have failed (and why), have finished or are still to do."""
    from orch.running.status import status_of

    return status_of(_survey(spec, results, profile).results(_names(only)))


def ui(
    *, results: str | Path = RESULTS, port: int = PORT, on_ready: Callable[[str], None] = print
) -> None:
    """Serve MLflow's UI on loopback until interrupted. `on_ready` is told its address."""
    from orch.tracking.ui import serve

    serve(Path(results).expanduser(), port, on_ready)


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
    from orch.running.gpus import refuse_unusable_gpus
    from orch.running.ray.node import serve

    if cpus != 0:
        refuse_unusable_gpus()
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
    from orch_methods.registry import Methods

    return [describe(each) for each in ([name] if name else Methods())]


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

    return accuracy_table(_finished(spec, results, profile).results([])).to_pandas()


def load_metrics(
    spec: str | Path, *, results: str | Path = RESULTS, profile: str | None = None
) -> pd.DataFrame:
    """The summary metrics: a row for each readout of each finished cell."""
    from orch.reporting.frames import metrics_frame

    return metrics_frame(_finished(spec, results, profile).results([]))


def _names(only: Only) -> list[str]:
    return [only] if isinstance(only, str) else list(only or ())


def _survey(spec: str | Path, results: str | Path, profile: str | None) -> Survey:
    from orch.results.survey import Survey
    from orch.spec.load import load_spec

    return Survey(load_spec(Path(spec).expanduser(), profile), Path(results).expanduser())


def _finished(spec: str | Path, results: str | Path, profile: str | None) -> Survey:
    survey = _survey(spec, results, profile)
    if not (survey.folder / "cells").is_dir():
        raise InputError(f"{results} holds no results; run the spec first, or name its folder")
    return survey


def _report(survey: Survey, found: Results) -> Report:
    from orch.reporting.write import is_writable, read_only_report, write_report

    if not is_writable(found):
        return read_only_report(found)
    survey.note_use(found)
    return write_report(found)
