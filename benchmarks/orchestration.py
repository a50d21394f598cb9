"""The `orch` command itself, as a process, from empty caches."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from methods.data.patterns import pattern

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


def rows(cells: list[int], images: int) -> Iterator[str]:
    yield "| Command | Input | Seconds | Driver, MB | Largest process, MB |"
    yield "|---|---|---:|---:|---:|"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _timed(folder, "", "--help")
        yield _timed(folder, "", "methods")
        yield _timed(folder, "10,000 cells", "plan", _tiny(folder, 10_000))
        for count in cells:
            spec, results = _tiny(folder, count), ("--results", str(count))
            yield _timed(folder, f"{count:,} tiny cells", "run", spec, *results)
            yield _timed(folder, "The same again", "run", spec, *results)
            yield _timed(folder, "The same", "report", spec, *results)
            yield _timed(folder, "The same", "status", spec, *results)
        if images:
            for number in range(images):
                label = folder / "images" / f"{number % 100:03}"
                label.mkdir(parents=True, exist_ok=True)
                pattern(number % 100, number).save(label / f"{number}.jpg")
            (folder / "large.yaml").write_text(LARGE)
            yield _timed(folder, f"One GOD cell on {images:,} JPEGs", "run", "large.yaml")


def _tiny(folder: Path, cells: int) -> str:
    (folder / f"{cells}.yaml").write_text(TINY.format(seeds=list(range(cells // 2))))
    return f"{cells}.yaml"


def _timed(folder: Path, about: str, *arguments: str) -> str:
    """Memory is the peak of what a process holds itself, without mapped files."""
    environment = os.environ | {"ORCH_CACHE": str(folder / "cache")}
    peaks: dict[int, int] = {}
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [sys.executable, "-m", "orch", *arguments]
    with psutil.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in (driver, *driver.children(recursive=True)):
                    memory = process.memory_info()
                    peaks[process.pid] = max(peaks.get(process.pid, 0), memory.rss - memory.shared)
                driver.wait(0.5)
    seconds = time.perf_counter() - start
    if driver.wait():
        raise RuntimeError(f"orch {' '.join(arguments)} failed")
    memory = f"{peaks[driver.pid] / 1e6:.0f} | {max(peaks.values()) / 1e6:.0f}"
    return f"| `orch {arguments[0]}` | {about} | {seconds:.1f} | {memory if seconds > 1 else '|'} |"
