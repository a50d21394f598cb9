"""A small process that clears away a private Ray once the driver is gone, even after kill -9."""

import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def swept_folder(parent: str) -> Iterator[str]:
    """A folder for Ray. It goes in the end, with each of that Ray's processes."""
    # The names are short, since a socket's path may have only 107 bytes.
    folder = Path(parent, f"orch-{secrets.token_hex(3)}")
    folder.mkdir(mode=0o700)
    command = [sys.executable, "-P", __file__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield f"{folder}/r"  # Ray opens its own folder to every user, so it goes inside ours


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
