"""Putting a benchmark in the data root. Its folder appears whole and readable, or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from orch.data.archives import is_archive, unpack
from orch.data.fetch import Say, fetch, md5
from orch_methods.data.sources.benchmarks import Benchmark
from orch_methods.data.sources.dataset import open_dataset
from orch_methods.data.sources.layouts import unwrapped
from orch_methods.data.sources.root import MissingData, data_root, home, locate
from orch_methods.data.sources.source import Source
from orch_methods.errors import InputError


def download(benchmark: Benchmark, say: Say) -> None:
    """Unless it is there, or gets there while this waits for another process."""
    if _is_present(benchmark):
        return
    if not benchmark.downloads:
        raise MissingData(benchmark)
    with _staging(benchmark, say) as staged:
        if _is_present(benchmark):
            return
        kept = data_root() / f".{benchmark.name}.downloads"  # outlives a failure, for the next try
        kept.mkdir(exist_ok=True)
        try:
            files = [fetch(each, kept, say) for each in benchmark.downloads]
        except InputError as error:
            command = f"`orch data import {benchmark.name} PATH`"
            raise InputError(f"{error}. Try again, or get a copy and run {command}") from None
        for file in files:
            _add(file, staged, say)
        _publish(benchmark, staged)
        shutil.rmtree(kept)


def import_copy(benchmark: Benchmark, paths: list[Path], say: Say) -> None:
    """A folder is linked to, an archive is unpacked, and any other file is copied."""
    for path in paths:
        if not path.exists():
            raise InputError(f"no such file or folder: {path}")
    target = home(benchmark)
    with _staging(benchmark, say) as staged:
        if not target.is_symlink() and target.exists() and any(target.iterdir()):
            raise InputError(f"{target} is already there; move or delete it first")
        folders = [path.resolve() for path in paths if path.is_dir()]
        if folders and not paths[1:]:
            staged.rmdir()
            staged.symlink_to(unwrapped(folders[0], benchmark).resolve())
        else:
            for file in (path for path in paths if not path.is_dir()):
                if (known := benchmark.md5_of(file.name)) and md5(file) != known:
                    say(f"warning: {file} is not the published {file.name}, whose MD5 is {known}")
                _add(file, staged, say)
            for folder in folders:  # last, so that nothing is unpacked through a link
                (staged / folder.name).symlink_to(folder)
        _publish(benchmark, staged)


def _is_present(benchmark: Benchmark) -> bool:
    with suppress(MissingData):
        return bool(locate(benchmark))
    return False


@contextmanager
def _staging(benchmark: Benchmark, say: Say) -> Iterator[Path]:
    """An empty folder to build in, for one process at a time."""
    staged = data_root() / f".{benchmark.name}.partial"
    try:
        data_root().mkdir(parents=True, exist_ok=True)
        with _locked(staged.with_suffix(".lock"), say):
            _discard(staged)  # of a process that was killed
            staged.mkdir()
            try:
                yield staged
            finally:
                _discard(staged)
    except OSError as error:
        hint = f"ORCH_DATA sets the data root, now {data_root()}"
        raise InputError(f"cannot install {benchmark.title}: {error}; {hint}") from None


def _locked(file: Path, say: Say) -> AbstractContextManager[object]:
    lock = FileLock(file)
    with suppress(TimeoutError):
        return lock.acquire(blocking=False)
    say("waiting for another process that is getting this dataset")
    return lock.acquire()


def _discard(staged: Path) -> None:
    if staged.is_symlink():
        staged.unlink()
    elif staged.exists():
        shutil.rmtree(staged)  # it does not follow links


def _add(file: Path, staged: Path, say: Say) -> None:
    if is_archive(file):
        say(f"unpacking {file.name}")
        unpack(file, staged)
    else:
        shutil.copyfile(file, staged / file.name)


def _publish(benchmark: Benchmark, staged: Path) -> None:
    target, content = home(benchmark), staged.resolve()
    try:
        open_dataset(Source(name=benchmark.name, builtin=benchmark.name, path=content))
    except InputError as error:
        reason = str(error).replace(f"{content}/", "") if not staged.is_symlink() else error
        raise InputError(f"these files cannot be read as {benchmark.title}: {reason}") from None
    if target.is_symlink():
        target.unlink()
    elif target.exists():
        target.rmdir()
    staged.rename(target)
