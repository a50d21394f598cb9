"""`orch data` as functions. Each raises InputError for data or arguments that will not do.

The readers are imported inside the functions, so that `orch --help` is quick.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from orch_methods.data.sources.benchmarks import BENCHMARKS, Benchmark, dataset_name
from orch_methods.data.sources.root import MissingData, locate
from orch_methods.errors import InputError


class DatasetStatus(NamedTuple):
    name: str
    summary: str
    """Its classes, sizes and split; or else why it cannot be used yet."""
    folder: Path | None = None
    split: str | None = None
    """None for a dataset that is missing or cannot be read."""
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.name:<16} {self.summary}", *(f"warning: {w}" for w in self.warnings)]
        return "\n".join(lines)


def list_datasets() -> list[DatasetStatus]:
    """Each benchmark: what was found of it under the data root, or how to get it."""
    found = []
    for benchmark in BENCHMARKS.values():
        try:
            found.append(_status(benchmark))
        except MissingData:
            verb = (
                f"download {benchmark.name}"
                if benchmark.downloads
                else f"import {benchmark.name} PATH"
            )
            summary = f"{benchmark.classes} classes, missing: orch data {verb}"
            found.append(DatasetStatus(benchmark.name, summary))
        except InputError as error:
            found.append(DatasetStatus(benchmark.name, f"cannot be read: {error}"))
    return found


def download_dataset(name: str, *, quiet: bool = False) -> DatasetStatus:
    """Download a benchmark into the data root, unless it is there."""
    from orch.data.install import download

    download(benchmark := _benchmark(name), _silent if quiet else _say)
    return _status(benchmark)


def import_dataset(
    name: str, path: str | Path, *more: str | Path, quiet: bool = False
) -> DatasetStatus:
    """Use a copy of a benchmark: a folder, or archives and other files. They are only read."""
    from orch.data.install import import_copy

    paths = [Path(each).expanduser() for each in (path, *more)]
    import_copy(benchmark := _benchmark(name), paths, _silent if quiet else _say)
    return _status(benchmark)


def check_dataset(
    dataset: str | Path, *, image_column: str | None = None, label_column: str | None = None
) -> DatasetStatus:
    """Decode every image of a built-in dataset or of a path. Repeated images are `.warnings`."""
    from orch.data.audit import audit
    from orch_methods.data.sources.dataset import open_dataset
    from orch_methods.data.sources.source import BUILT_IN, Source

    builtin = dataset if isinstance(dataset, str) and dataset in BUILT_IN else None
    path = None if builtin else Path(dataset).expanduser()
    if path and not path.exists() and path.name == dataset:
        builtin, path = dataset_name(path.name, BUILT_IN, "folder or dataset"), None
    source = Source(
        name=builtin or str(dataset),
        builtin=builtin,
        path=path,
        image_column=image_column,
        label_column=label_column,
    )
    opened = open_dataset(source)
    folder = locate(source.benchmark) if source.benchmark else path
    return DatasetStatus(source.name, str(opened), folder, opened.split, tuple(audit(opened)))


def _status(benchmark: Benchmark) -> DatasetStatus:
    from orch_methods.data.sources.dataset import open_dataset
    from orch_methods.data.sources.source import Source

    opened = open_dataset(Source(name=benchmark.name, builtin=benchmark.name))
    folder = locate(benchmark)
    return DatasetStatus(benchmark.name, str(opened), folder, opened.split, opened.warnings)


def _benchmark(name: str) -> Benchmark:
    return BENCHMARKS[dataset_name(name, BENCHMARKS, "benchmark")]


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def _silent(line: str) -> None:
    pass
