"""With stand-ins for the driver and for CUDA's state."""

import os
from types import SimpleNamespace

import pytest
import torch

import orch

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
SIMPLE = "main: {method: simplecil}"

# Its first cell leaves CUDA as a failed assertion in a kernel does: every later call raises.
SPOILER = """
import os, torch
from orch.method import learner_class

def broken(*args, **kwargs):
    raise RuntimeError("CUDA error: a later call")

class Spoiler(learner_class("simplecil")):
    def learn(self, task):
        if torch.cuda.empty_cache.__name__ == "broken":
            broken()
        if not os.path.exists(__file__ + ".done"):
            os.mkdir(__file__ + ".done")
            torch.cuda.empty_cache, torch.cuda.is_initialized = broken, lambda: True
            raise RuntimeError("CUDA error: device-side assert triggered")
        super().learn(task)
"""


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "nvidia-smi"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'NVIDIA A100, 535.1'; echo 'NVIDIA A100, 535.1'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_gpus_that_torch_cannot_reach_are_refused_unless_the_cpu_is_asked_for(
    old_driver, spec, run, monkeypatch
):
    message = r"these GPUs: NVIDIA A100 with driver 535\.1\. Install"
    with pytest.raises(orch.InputError, match=message):
        run(spec(SIMPLE))
    with pytest.raises(orch.InputError, match=message):
        orch.node("127.0.0.1:0", head=True)
    assert run(spec("main: {method: simplecil, resources: {gpus: 0}}")).trained
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert run(spec(SIMPLE), force=True).trained


@pytest.mark.parametrize(
    ("level", "built", "usable"),
    [
        ((7, 0), CUDA_13, False),
        ((8, 9), CUDA_13, True),
        ((13, 0), CUDA_13, True),
        ((10, 0), ["sm_70", "sm_90a"], False),
        ((9, 4), ["gfx942"], True),
    ],
)
def test_a_gpu_needs_kernels_for_its_generation(level, built, usable, spec, run, monkeypatch):
    gpu = SimpleNamespace(name="Card", major=level[0], minor=level[1])
    answers = {"is_available": True, "device_count": 1, "get_arch_list": built}
    for name, answer in (answers | {"get_device_properties": gpu}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    later_refusal = "no machine can give cpus: 4096"
    with pytest.raises(orch.InputError, match=later_refusal if usable else "Card, for which it"):
        run(spec("main: {method: simplecil, resources: {cpus: 4096}}"))


@pytest.fixture
def spoiling(spec, tmp_path):
    (tmp_path / "spoiler.py").write_text(SPOILER)
    return spec("main: {method: 'spoiler.py:Spoiler', seed: [1, 2]}")


def test_a_lasting_cuda_error_fails_its_own_cell_alone(spoiling, results):
    report = orch.run(spoiling, results=results, workers=1, quiet=True)
    (reason,) = report.failed.values()
    assert "device-side assert" in reason
    assert len(report.trained) == 1


def test_in_process_it_stops_the_run(spoiling, run, results, monkeypatch):
    for name in ("empty_cache", "is_initialized"):
        monkeypatch.setattr(torch.cuda, name, getattr(torch.cuda, name))
    with pytest.raises(OSError, match="this process cannot use the GPU"):
        run(spoiling)
    assert len(orch.status(spoiling, results=results).failed) == 1
