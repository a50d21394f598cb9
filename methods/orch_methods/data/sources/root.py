"""The data root: one folder for each benchmark, in whatever layout it came."""

import os
from pathlib import Path

from orch_methods.data.sources.benchmarks import HELD_OUT, OFFICIAL, Benchmark
from orch_methods.errors import InputError


class MissingData(InputError):
    """A benchmark that is not under the data root. The message says how it gets there."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        command = f"`orch data import {benchmark.name} PATH`"
        if benchmark.downloads:
            split = OFFICIAL if OFFICIAL in benchmark.splits else HELD_OUT
            remedy = f"`orch run` downloads it (split: {split})"
            if benchmark.pilot:
                remedy += f". For the pilot split, first get {benchmark.pilot} and run {command}"
        else:
            wanted = benchmark.by_hand or benchmark.pilot
            remedy = f"it has no direct download. Get {wanted}; unpack it there, or run {command}"
        super().__init__(f"{benchmark.title} is not in {home(benchmark)}; {remedy}")


def data_root() -> Path:
    default = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "orch")
    return Path(os.environ.get("ORCH_DATA") or default).expanduser().absolute()


def home(benchmark: Benchmark) -> Path:
    """Where a download or an import puts it."""
    return data_root() / benchmark.name


def locate(benchmark: Benchmark) -> Path:
    """Its folder, also under the names that other tools use, so that their root can be ours."""
    for name in (benchmark.name, *benchmark.folders):
        folder = data_root() / name
        if folder.is_symlink() and not folder.exists():
            raise InputError(f"{folder} links to {folder.readlink()}, which is not there")
        if folder.is_dir() and any(folder.iterdir()):
            return folder
    raise MissingData(benchmark)
