"""The `orch` command itself, as a process, from empty caches."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from orch.cli.exits import BAD_INPUT
from orch_methods.data.sources.patterns import pattern

TINY = """
datasets: {{patterns: {{classes: 4, train_per_class: 4, test_per_class: 2}}}}
defaults: {{dataset: patterns, tasks: 2, backbone: test_vit.untrained, image_size: 32}}
experiments:
  main:
    method: [god, simplecil]
    seed: {seeds}
    params: {{god: {{epochs: 1, shared_layers: 3, projection_dim: 64}}}}
"""
LARGE = """
datasets: {large: {path: images}}
defaults: {dataset: large, tasks: 10, backbone: test_vit.untrained, image_size: 32}
experiments:
  main: {method: god, params: {god: {epochs: 1, shared_layers: 3, projection_dim: 64}}}
"""
SWEEP = """
datasets: {patterns: {classes: 4, train_per_class: 5}}
sweep:
  {method: god, dataset: patterns, tasks: 2, backbone: test_vit.untrained, image_size: 32,
   search: optuna, samples: 50,
   params: {god: {epochs: 1, shared_layers: 3, projection_dim: 64, margin: {uniform: [0, 1]}}}}
"""


def rows(cells: list[int], images: int) -> Iterator[str]:
    yield "| Command | Input | Seconds | Driver, MB | Largest process, MB |"
    yield "|---|---|---:|---:|---:|"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = partial(_command, folder)
        for words in ("--help", "specs", "methods", "data list"):
            yield command(words)
        yield command("plan", "10,000 cells", _tiny(folder, 10_000))
        yield command("plan", "The same again", _tiny(folder, 10_000))
        lacking_data = "specs/paper_tables.yaml"
        yield command("plan", "GOD's tables", lacking_data, status=BAD_INPUT)
        yield command("check", "GOD", "god")
        for count in cells:
            yield from _on_tiny_cells(folder, count, rebuild=count == min(cells))
        (folder / "sweep.yaml").write_text(SWEEP)
        yield command("sweep", "50 tiny trials", "sweep.yaml")
        yield command("sweep", "The same again", "sweep.yaml")
        if images:
            for number in range(images):
                label = folder / "images" / f"{number % 100:03}"
                label.mkdir(parents=True, exist_ok=True)
                pattern(number % 100, number).save(label / f"{number}.jpg")
            (folder / "large.yaml").write_text(LARGE)
            yield command("run", f"One GOD cell on {images:,} JPEGs", "large.yaml")
            yield command("data check", "Those JPEGs", "images")


def _on_tiny_cells(folder: Path, count: int, rebuild: bool) -> Iterator[str]:
    spec, results = _tiny(folder, count), str(count)

    def command(words: str, about: str = "The same") -> str:
        return _command(folder, words, about, spec, "--results", results)

    def call(name: str, arguments: str) -> str:
        code = f"import orch, sys; orch.{name}({arguments}, results='{results}')"
        return _timed(folder, f"`orch.{name}` | The same", ["-c", code])

    yield command("run", f"{count:,} tiny cells")
    yield command("run", "The same again")
    yield command("report")
    yield command("status")
    yield call("load_metrics", repr(spec))
    yield call("load_accuracy", repr(spec))
    yield call("ui", "port=0, on_ready=lambda url: sys.exit()")
    if rebuild:
        (folder / results / "mlflow.db").unlink()
        yield command("report", "The same, with mlflow.db deleted")


def _tiny(folder: Path, cells: int) -> str:
    (folder / f"{cells}.yaml").write_text(TINY.format(seeds=list(range(cells // 2))))
    return f"{cells}.yaml"


def _command(folder: Path, words: str, about: str = "", *arguments: str, status: int = 0) -> str:
    command = ["-m", "orch", *words.split(), *arguments]
    return _timed(folder, f"`orch {words}` | {about}", command, status)


def _timed(folder: Path, label: str, arguments: list[str], status: int = 0) -> str:
    """Memory is the peak of what a process holds itself, without mapped files."""
    environment = os.environ | {"ORCH_CACHE": str(folder / "cache"), "ORCH_DATA": str(folder)}
    peaks: dict[int, int] = {}
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [sys.executable, *arguments]
    with psutil.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in (driver, *driver.children(recursive=True)):
                    memory = process.memory_info()
                    peaks[process.pid] = max(peaks.get(process.pid, 0), memory.rss - memory.shared)
                driver.wait(0.5)
    seconds = time.perf_counter() - start
    if driver.wait() != status:
        raise RuntimeError(f"{label} ended with status {driver.wait()}")
    memory = f"{peaks[driver.pid] / 1e6:.0f} | {max(peaks.values()) / 1e6:.0f}"
    return f"| {label} | {seconds:.1f} | {memory if seconds > 1 else '|'} |"
