"""The record: a folder for each cell. docs/results.md gives the format."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from orch_methods.cell import Cell
from orch_methods.errors import InputError
from orch_methods.files import replacing, write_text
from orch_methods.training.record import Entry, Record

FORMAT = 2
MATRIX = pa.schema([("readout", pa.string()), *((name, pa.int64()) for name in Entry._fields[1:])])


class Result(BaseModel):
    """A finished cell. It can be read without the spec or the method that made it."""

    format: int = FORMAT
    cell: str
    name: str
    settings: dict[str, Any]
    selection: dict[str, Any]
    options: dict[str, Any]
    orch: str
    finished: datetime
    record: Record

    @classmethod
    def of(cls, cell: Cell, record: Record) -> "Result":
        return cls(
            cell=cell.id,
            name=str(cell),
            settings=cell.settings,
            selection=cell.dataset.identity,
            options=cell.options.model_dump(mode="json"),
            orch=version("orch"),
            finished=datetime.now(UTC),
            record=record,
        )


class CellFolder:
    def __init__(self, results: Path, cell: str) -> None:
        self.path = results / "cells" / cell
        self.checkpoints = self.path / "checkpoints"
        self.model = self.path / "model.safetensors"
        self.log_file = self.path / "log.txt"
        self.lock = self.path / ".lock"
        self.error = self.path / "error.txt"
        self._current = self.path / "accuracy.parquet"
        self._superseded = self.path / "superseded"

    def results(self) -> Iterator[Result]:
        """The current result, then those that it replaced. A damaged file counts as none."""
        if self.path.exists():
            paths = (self._current, *sorted(self._superseded.glob("*.parquet")))
            yield from filter(None, map(_read, paths))

    def is_damaged(self) -> bool:
        return self._current.exists() and _read(self._current) is None

    def save(self, result: Result, model: bytes | None = None) -> None:
        """The Parquet file alone is the result; cell.json repeats its metadata for people."""
        if self._current.exists():
            old = self._current.read_bytes()
            name = f"{hashlib.sha256(old).hexdigest()[:16]}.parquet"
            with replacing(self._superseded / name) as partial:
                partial.write_bytes(old)
        self.model.unlink(missing_ok=True)  # it belongs to the old result
        if model:
            with replacing(self.model) as partial:
                partial.write_bytes(model)
        about = result.model_dump_json(exclude={"record": {"matrix"}}, indent=2)
        rows = [entry._asdict() for entry in result.record.matrix]
        table = pa.Table.from_pylist(rows, MATRIX.with_metadata({"orch": about}))
        with replacing(self._current) as partial:
            pq.write_table(table, partial, write_page_checksum=True)
        write_text(self.path / "cell.json", about + "\n")
        self.error.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def drop_spent_checkpoints(self) -> None:
        """Those from before the result, which a kill in the middle of `save` leaves."""
        with suppress(FileNotFoundError):
            times = [path.stat().st_mtime_ns for path in self.checkpoints.iterdir()]
            if max(times, default=0) <= self._current.stat().st_mtime_ns:
                shutil.rmtree(self.checkpoints)

    def fail(self, reason: str, traceback: str) -> None:
        write_text(self.error, f"{reason}\n\n{traceback}")

    def failure(self) -> str | None:
        """Why the last attempt failed, if it did."""
        return self.error.read_text("utf-8").partition("\n")[0] if self.error.exists() else None

    def last_lines(self, count: int) -> list[str]:
        """Of the log."""
        if not self.log_file.exists():
            return []
        return self.log_file.read_text("utf-8", errors="replace").splitlines()[-count:]

    def log(self, line: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("a", encoding="utf-8") as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}\n")


def _read(path: Path) -> Result | None:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            about = json.loads((file.schema_arrow.metadata or {})[b"orch"])
            if about["format"] > FORMAT:
                raise InputError(f"{path} has results format {about['format']}; upgrade orch")
            columns = file.read(list(Entry._fields), use_threads=False).to_pydict()
        about["record"]["matrix"] = list(zip(*columns.values(), strict=True))
        return Result.model_validate(about)
    except PermissionError:
        raise
    except (OSError, ValueError, KeyError):
        return None
