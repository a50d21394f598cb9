"""A small process that clears away a private Ray once the driver is gone, even after kill -9."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def swept_folder() -> Iterator[str]:
    """A folder for Ray. It goes in the end, with each of that Ray's processes."""
    # Ray's sockets go in here, and a socket's path may have only 107 bytes.
    folder = tempfile.mkdtemp(prefix="orch-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
    command = [sys.executable, "-P", __file__, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield folder


def _sweep(folder: str) -> None:
    sys.stdin.read()  # ends when the driver closes the pipe, or dies
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            names = process.cmdline()
            if names and names[0].startswith("ray::"):  # renamed, but its log is in the folder
                names = [file.path for file in process.open_files()]
            if any(f"{folder}/" in name for name in names):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _sweep(sys.argv[1])
