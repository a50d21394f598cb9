"""A sweep's trials, and where each stands. All of it is worked out from the stored results."""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from orch.results.cells import Result
from orch.results.metrics import by_readout, summary
from orch.results.sweeps import Point, State, Trial
from orch.running.plan import Plan
from orch.running.sweep.draws import Outcome
from orch.running.sweep.load import Sweep
from orch_methods.cell import Cell
from orch_methods.training.record import Record

LOWER_IS_BETTER = ("forgetting",)


class Candidate(NamedTuple):
    number: int
    point: Point
    cells: list[Cell]
    """One for each seed."""


class Trials:
    def __init__(self, sweep: Sweep, plan: Plan) -> None:
        self._sweep, self._plan = sweep, plan
        self._sign = -1 if sweep.strategy.metric in LOWER_IS_BETTER else 1
        self._candidates: dict[str, Candidate] = {}  # by the id of the first cell
        self._results: dict[str, Result] = {}
        self.standings: dict[int, Trial] = {}

    def enter(self, draw: Point) -> list[Candidate]:
        """The draw's trials. Those that are new are numbered, and their results looked up."""
        found = {}
        for point in self._sweep.space.cross(draw):
            cells = self._sweep.cells(point)
            if (key := cells[0].id) not in self._candidates:
                self._candidates[key] = Candidate(len(self._candidates) + 1, point, cells)
                self._results |= {cell.id: each for cell in cells if (each := self._stored(cell))}
                self.update([self._candidates[key]])
            found[key] = self._candidates[key]
        return list(found.values())

    def take(self, results: Iterable[Result]) -> None:
        self._results |= {result.cell: result for result in results}

    def lacks(self, cell: Cell) -> bool:
        return cell.id not in self._results

    def waiting(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        return [each for each in candidates if self.standings[each.number].state == "waiting"]

    def update(self, candidates: Iterable[Candidate], failed: bool = False) -> None:
        for number, point, cells in candidates:
            results = [self._results[cell.id] for cell in cells if not self.lacks(cell)]
            state: State = "failed" if failed else "waiting"
            score = None
            if not all(is_whole(result.record) for result in results):
                state = "stopped"
            elif len(results) == len(cells):
                state, score = "finished", fmean(self._scores(each.record)[-1] for each in results)
            self.standings[number] = Trial(
                number=number,
                options=point,
                state=state,
                tasks_done=tasks_done(results[0].record) if results else 0,
                score=score,
                results={result.cell: result.finished for result in results},
            )

    def ranked(self) -> list[Trial]:
        """The finished trials, the best first; of equals, the earliest."""
        finished = [trial for trial in self.standings.values() if trial.state == "finished"]
        return sorted(finished, key=lambda trial: -self._sign * (trial.score or 0))

    def merits(self, records: Iterable[Record]) -> dict[int, float]:
        """After each task, the best that one training's records reach. Higher is better."""
        merits: dict[int, float] = {}
        for record in records:
            scores = self._scores(record)
            for task, score in enumerate(scores, start=tasks_done(record) - len(scores) + 1):
                merits[task] = max(self._sign * score, merits.get(task, -float("inf")))
        return merits

    def first_records(self, candidates: Iterable[Candidate]) -> dict[str, Record]:
        firsts = (each.cells[0] for each in candidates)
        return {cell.id: self._results[cell.id].record for cell in firsts if not self.lacks(cell)}

    def outcome(self, draw: Point) -> Outcome | None:
        """What Optuna learns from a draw, once it has ended."""
        candidates = self.enter(draw)
        standings = [self.standings[each.number] for each in candidates]
        if scores := [self._sign * each.score for each in standings if each.score is not None]:
            return Outcome(draw, max(scores))
        stopped = any(each.state == "stopped" for each in standings)
        if stopped and (merits := self.merits(self.first_records(candidates).values())):
            return Outcome(draw, merits[max(merits)], max(merits))
        return None

    def _stored(self, cell: Cell) -> Result | None:
        result, changed, *_ = self._plan.survey.state(cell)
        if result is None or (changed and not self._plan.keep_stale):
            return None
        self._plan.survey.cell_folder(cell).drop_spent_checkpoints()
        return result if self._sweep.strategy.asha or is_whole(result.record) else None

    def _scores(self, record: Record) -> list[float]:
        """The metric as it stood after each task. Forgetting has none after the first."""
        rows, metric = by_readout(record.matrix)[self._sweep.readout], self._sweep.strategy.metric
        summaries = (summary(rows[:tasks]) for tasks in range(1, len(rows) + 1))
        return [each[metric] for each in summaries if metric in each]


def tasks_done(record: Record) -> int:
    return record.matrix[-1].after_task


def is_whole(record: Record) -> bool:
    return tasks_done(record) == len(record.task_sizes)
