"""`orch` as a real process, and a method that can be caught in the act."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise

import psutil

from orch.results.cells import CellFolder
from orch.tracking.database import uri

LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}

# GOD, with a checkpoint after every epoch. It stalls in task 2 while a file called hold exists.
SLOW = """
import time
from pathlib import Path

from orch_methods.training import checkpoint
from orch.method import learner_class

checkpoint.SECONDS = 0
HOLD = Path(__file__).with_name("hold")


class Slow(learner_class("god")):
    def _ema(self):
        super()._ema()
        self.epochs_seen = getattr(self, "epochs_seen", 0) + 1
        while self.epochs_seen == 2 and HOLD.exists():
            HOLD.with_name("held").touch()
            time.sleep(0.05)
"""


def start(*arguments, **options):
    """As in a terminal: with its own process group, and heeding Ctrl-C even if we do not."""
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    command = [sys.executable, "-m", "orch", *map(str, arguments)]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    return subprocess.Popen(command, text=True, start_new_session=True, **options)


def finished(*arguments, **options):
    command = [sys.executable, "-m", "orch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def wait_until(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process is None or process.poll() is None, process.stderr and process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    return [each for each in processes if _title(each)]


def busy_workers(processes):
    return [each for each in processes if _title(each).startswith("ray::_call")]


def addresses(processes):
    """Both ends of their sockets."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            ends = (end for each in process.net_connections() for end in (each.laddr, each.raddr))
            found |= {end.ip for end in ends if end}
    assert found
    return found


def _title(process):
    try:
        return " ".join(process.cmdline())  # a zombie has none
    except psutil.Error:
        return ""


def outcomes(results):
    """By cell. The theory metrics are floats that the least difference in any weight would move."""
    found = (CellFolder(results, cell.name).results() for cell in results.glob("cells/*"))
    return {r.cell: (r.record.matrix, r.record.theory) for each in found for r in each}


def logs(results):
    """By cell, without the times."""
    paths = results.glob("cells/*/log.txt")
    return {p.parent.name: [line[20:] for line in p.read_text().splitlines()] for p in paths}


def resumed_within_a_task(log):
    following = [after for line, after in pairwise(log) if line.startswith("started")]
    return any("epoch" in line and "epoch 1/" not in line for line in following)


def mlflow_cells(results):
    """The cell of each live run."""
    from mlflow import MlflowClient

    client = MlflowClient(uri(results / "mlflow.db"))
    experiments = [each.experiment_id for each in client.search_experiments()]
    return [run.data.tags["cell"] for run in client.search_runs(experiments, max_results=9999)]
