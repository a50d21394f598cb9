"""A sweep's folder: sweep.json lists its trials, and cells/ holds their results."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from orch.results.cells import CellFolder, Result
from orch_methods.files import write_text

Point = dict[str, Any]  # a value for each option that is searched
State = Literal["finished", "stopped", "failed", "waiting"]


class Trial(BaseModel):
    number: int
    options: Point
    state: State
    tasks_done: int
    """By the first seed, which is the one that ASHA judges."""
    score: float | None
    """The sweep's metric, as a mean over seeds. Only a finished trial has one."""
    results: dict[str, datetime]
    """When each result was made, by cell id."""

    @property
    def outcome(self) -> str:
        if self.state == "stopped":
            return f"stopped after task {self.tasks_done}"
        return self.state if self.score is None else f"{self.score:.2f}"

    def __str__(self) -> str:
        return " ".join([f"trial {self.number}", *(f"{k}={v}" for k, v in self.options.items())])


class Draw(BaseModel):
    training: str
    point: Point


class Ledger(BaseModel):
    """It can be read without the spec that made it."""

    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    settings: dict[str, str] = {}
    """The search, its metric and its space, for people."""
    trials: list[Trial] = []
    winner: Trial | None = None
    draws: list[Draw] = []
    """All that Optuna ever proposed: unlike a grid, that cannot be worked out again."""


class SweepFolder:
    def __init__(self, results: Path, name: str) -> None:
        self.name, self.results_folder, self.path = name, results, results / "sweeps" / name
        self._ledger = self.path / "sweep.json"

    @classmethod
    def all(cls, results: Path) -> list[SweepFolder]:
        return [cls(results, p.parent.name) for p in sorted(results.glob("sweeps/*/sweep.json"))]

    def read(self) -> Ledger:
        """A damaged ledger counts as none; the trials' results are still found by their ids."""
        try:
            return Ledger.model_validate_json(self._ledger.read_bytes())
        except FileNotFoundError, ValidationError:
            return Ledger()

    def write(self, ledger: Ledger) -> None:
        write_text(self._ledger, ledger.model_dump_json(indent=1) + "\n")

    def results(self, trial: Trial) -> Iterator[Result]:
        for cell, finished in trial.results.items():
            yield from (r for r in CellFolder(self.path, cell).results() if r.finished == finished)
