import random
import subprocess
import time
from collections import Counter

import pytest

import orch
from tests import processes
from tests.processes import logs, outcomes, start, wait_until

pytestmark = pytest.mark.acceptance
CELLS, KILLS = 210, 30


def test_many_cells_under_random_kills_end_as_an_unbroken_run(spec, results):
    seeds = list(range(CELLS))
    path = spec(f"main: {{method: 'slow.py:Slow', seed: {seeds}, resources: {{cpus: 1}}}}")
    path.write_text(path.read_text().replace("epochs: 2", "epochs: 4"))
    path.with_name("slow.py").write_text(processes.SLOW)
    draws, everyone = random.Random(0), []
    victims = draws.sample(["driver"] * 6 + ["worker"] * (KILLS - 6), KILLS)

    def epochs_done():
        return sum("epoch" in line for log in logs(results).values() for line in log)

    def begin():
        return start("run", path, "--results", results, "--workers", 2, stderr=subprocess.DEVNULL)

    run = begin()
    for victim in victims:
        enough = epochs_done() + draws.randint(1, 30)
        wait_until(lambda enough=enough: epochs_done() >= enough, run)
        time.sleep(draws.uniform(0, 0.1))
        everyone += processes.family(run)
        if victim == "driver":
            run.kill(), run.wait()
            run = begin()
        else:
            busy = wait_until(lambda run=run: processes.busy_workers(processes.family(run)), run)
            draws.choice(busy).kill()
    if run.wait(900):  # a cell may have lost three workers in a row
        assert begin().wait(900) == 0
    wait_until(lambda: not processes.alive(everyone), seconds=20)

    orch.run(path, results=path.with_name("unbroken"), workers=2, quiet=True)
    assert len(outcomes(results)) == CELLS
    assert outcomes(results) == outcomes(path.with_name("unbroken"))
    assert sum(map(processes.resumed_within_a_task, logs(results).values())) >= 3
    assert Counter(processes.mlflow_cells(results)) == Counter(list(outcomes(results)))
    assert not list(results.glob("cells/*/checkpoints"))
