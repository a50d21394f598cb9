"""On a real Ray. The GPUs are fake: Ray hands out their numbers, and nothing touches CUDA."""

import ipaddress
import os
import time
from itertools import combinations

import psutil
import pytest
import torch

from orchestrator.execution.cluster import Slots, map_on_ray
from orchestrator.execution.runner import choose_slots


def mapped(function, jobs, slots, on_message=lambda job, message: None):
    returned = {}
    map_on_ray(function, jobs, slots, on_message, returned.__setitem__)
    return returned


def probe():
    """A closure, so that workers need not import this file."""

    def where_and_when(job, tell):
        start = time.time()
        for _ in range(20):
            tell(None)
            time.sleep(0.1)
        return os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"), start, time.time()

    return where_and_when


def overlap(*calls):
    return max(call[2] for call in calls) < min(call[3] for call in calls)


def test_each_gpu_runs_one_task_at_a_time_in_a_process_of_its_own(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    calls = mapped(probe(), list(range(5)), Slots(workers=2, threads=1, gpus=2)).values()
    assert len({pid for pid, *_ in calls}) == 5
    assert {gpu for _, gpu, *_ in calls} == {"0", "1"}
    together = [(a, b) for a, b in combinations(calls, 2) if overlap(a, b)]
    assert together
    assert all(a[1] != b[1] for a, b in together)


def test_one_gpu_keeps_its_warm_worker(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    calls = mapped(probe(), [0, 1], Slots(workers=1, threads=1, gpus=1)).values()
    assert [call[:2] for call in calls] == [(next(iter(calls))[0], "0")] * 2


def test_ray_stays_on_loopback_within_its_slots_and_leaves_nothing_behind():
    addresses, processes = set(), set()
    before = set(psutil.Process().children(recursive=True))

    def look(job, message):
        for process in set(psutil.Process().children(recursive=True)) - before:
            try:
                processes.add((process, " ".join(process.cmdline())))
                for connection in process.net_connections():
                    addresses.update(end.ip for end in (connection.laddr, connection.raddr) if end)
            except psutil.NoSuchProcess:
                continue

    calls = mapped(probe(), list(range(4)), Slots(workers=2, threads=1, gpus=0), look).values()
    assert addresses
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    assert not any("dashboard.py" in command for _, command in processes)  # it probes the clouds
    assert not any(overlap(*three) for three in combinations(calls, 3))
    _, alive = psutil.wait_procs({process for process, _ in processes}, timeout=20)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_a_dying_worker_is_retried_and_then_fails_alone(tmp_path):
    def die(job, tell):
        first = not (tmp_path / job).exists()
        (tmp_path / job).touch()
        if job == "always" or (job == "once" and first):
            os._exit(1)
        return "fine"

    returned = mapped(die, ["always", "once", "never"], Slots(workers=1, threads=1, gpus=0))
    assert isinstance(returned.pop("always"), Exception)
    assert returned == {"once": "fine", "never": "fine"}


@pytest.mark.parametrize(
    ("gpus", "gigabytes", "trainings", "asked", "expected"),
    [
        (4, 64, 9, None, Slots(4, 4, 4)),
        (4, 64, 2, None, Slots(2, 8, 4)),
        (1, 64, 9, 3, Slots(1, 16, 1)),
        (0, 256, 99, None, Slots(16, 1, 0)),
        (0, 16, 99, None, Slots(2, 8, 0)),
        (0, 4, 99, 4, Slots(4, 4, 0)),
        (0, 64, 1, None, Slots(1, 16, 0)),
    ],
)
def test_slots_follow_the_machine(gpus, gigabytes, trainings, asked, expected, monkeypatch):
    memory = psutil.virtual_memory()._replace(total=gigabytes * 2**30)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    monkeypatch.setattr("joblib.cpu_count", lambda **_: 16)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert choose_slots(trainings, asked) == expected
