"""Progress on standard error: live on a terminal, plain lines anywhere else."""

from datetime import timedelta
from time import monotonic, strftime
from types import TracebackType

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orch.running.plan import Training
from orch_methods.progress import Progress


class Display:
    def __init__(self, trainings: list[Training], quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False)
        self._cells = sum(len(training.cells) for training in trainings)
        self._work = sum(training.work for training in trainings)
        self._cells_ended = self._work_ended = 0
        self._running: dict[Training, Progress | None] = {}
        self._first_sign: tuple[float, float] | None = None  # when, and the work done by then
        self._left = ""
        self._live = Live(console=self._console, transient=True, get_renderable=self._render)

    def __enter__(self) -> Display:
        if self._console.is_interactive:
            self._live.start(refresh=True)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._live.stop()

    def say(self, line: str) -> None:
        stamp = "" if self._console.is_interactive else strftime("%H:%M:%S ")
        self._console.print(Text(stamp + line), soft_wrap=True)

    def update(self, training: Training, progress: Progress | None) -> None:
        if progress and self._first_sign and not self._running.get(training):
            # Tasks that came from a checkpoint say nothing of the rate.
            when, done = self._first_sign
            self._first_sign = when, done + training.work * (progress.task - 1) / progress.tasks
        self._running[training] = progress
        self._estimate()
        # In a log: a line for each task, and four more in the course of it.
        quarter = progress and progress.epoch % max(1, progress.epochs // 4) == 0
        if not self._console.is_interactive and (progress is None or quarter):
            self.say(f"{self._status()} {training}: {progress or 'started'}")

    def end(self, training: Training, outcome: str) -> None:
        self._running.pop(training, None)
        self._cells_ended += len(training.cells)
        self._work_ended += training.work
        self._estimate()
        self.say(f"{self._status()} {training}: {outcome}")

    def _work_done(self) -> float:
        running = list(self._running.items())
        return self._work_ended + sum(each.work * at.fraction for each, at in running if at)

    def _estimate(self) -> None:
        """From the rate since the first sign of work, which leaves start-up out."""
        now, done = monotonic(), self._work_done()
        if done and self._first_sign is None:
            self._first_sign = now, done
        if self._first_sign and now > self._first_sign[0] + 3 and done > self._first_sign[1]:
            rate = (done - self._first_sign[1]) / (now - self._first_sign[0])
            self._left = f", {timedelta(seconds=round(min((self._work - done) / rate, 1e12)))} left"

    def _status(self) -> str:
        return f"[{self._cells_ended}/{self._cells} cells{self._left}]"

    def _render(self) -> Table:
        table = Table.grid(padding=(0, 2))
        table.add_row(ProgressBar(self._work, self._work_done(), width=16), Text(self._status()))
        for training, progress in list(self._running.items()):
            bar = ProgressBar(1, progress.fraction if progress else 0, width=16)
            table.add_row(bar, Text(f"{progress or 'starting'}"), Text(str(training), "dim"))
        return table
