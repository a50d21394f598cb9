"""What must hold for each method in the registry."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from orch_methods.conformance import checks
from orch_methods.conformance.toy import Toy, run
from orch_methods.data.images import in_batches
from orch_methods.registry import METHODS, learner_class
from orch_methods.training import loop
from orch_methods.training.record import TRAINING_VERSION
from tests.methods.pretend_gpu import DEVICE, PretendGPU

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
slow = pytest.mark.acceptance

# If a change outside a method's own module moves one of these, stored results are out of date
# too: raise TRAINING_VERSION.
REGRESSION = Path(__file__).parent / "regression"
TOYS = [f"{method}-{family}" for method in METHODS for family in learner_class(method).backbones]


@pytest.fixture(scope="module", params=TOYS)
def toy(request, data):
    return Toy(*request.param.split("-"), data)


def regression_result(toy):
    """The headline readout's correct counts, by (after task, on task); for a ResNet, losses too.

    At its own rates, a ResNet soon turns one processor's rounding into other predictions.
    """
    told, done = [], toy.usual if toy.family == "vit" else None
    if not done:
        rates = {name: value for name, value in toy.cell().options if name.endswith("lr") and value}
        done = run(toy.cell(options={name: lr / 100 for name, lr in rates.items()}), told.append)
    headline = done.learner.readouts[0]
    correct = [entry.correct for entry in done.record.matrix if entry.readout == headline]
    return correct, [round(progress.loss, 3) for progress in told if progress.epoch]


def test_the_regression_result_holds(toy):
    correct, losses = regression_result(toy)
    pinned = REGRESSION / f"{toy.method}-{toy.family}.json"
    assert pinned.exists(), f"write {json.dumps({TRAINING_VERSION: correct + losses})} to {pinned}"
    expected = json.loads(pinned.read_text())[str(TRAINING_VERSION)]
    # SSRE's drift starts at exactly 0, where rounding decides the gradient of its norm.
    images, share = (3, 0.2) if toy.method == "ssre" else (1, 0.02)
    assert correct == pytest.approx(expected[: len(correct)], abs=images)  # rounding
    assert losses == pytest.approx(expected[len(correct) :], rel=share, abs=0.002)


@pytest.mark.parametrize(
    "check", [*checks.QUICK, *(pytest.param(check, marks=slow) for check in checks.SLOW)]
)
def test_it_conforms(toy, check, tmp_path):
    check(toy, tmp_path)


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        pytest.param("cpu", "bfloat16", marks=slow),
        pytest.param("cuda", "float32", marks=needs_cuda),
        pytest.param("cuda", "bfloat16", marks=needs_cuda),
    ],
)
def test_it_learns_on_any_device_in_any_precision(toy, device, precision, tmp_path):
    checks.learns(toy, tmp_path, torch.device(device), precision=precision)


@slow
def test_no_tensor_strays_from_the_device_and_no_step_waits_for_it(toy, monkeypatch):
    def steps(order, size):
        for positions in in_batches(order, size):
            gpu.in_a_step = True
            yield positions
            gpu.in_a_step = False

    monkeypatch.setattr(loop, "in_batches", steps)
    with PretendGPU() as gpu:
        record = run(toy.cell(), device=DEVICE).record
    assert record.matrix == toy.usual.record.matrix
    assert not gpu.waits


def test_methods_run_without_ray_mlflow_or_the_orchestrator(data):
    program = f"""
import sys
sys.modules.update(ray=None, mlflow=None, orchestrator=None)
from orch_methods.registry import METHODS, learner_class
from orch_methods.training.protocol import run_cells
from tests.toys import CPU, toy_cell
print(len([*map(learner_class, METHODS), *run_cells([toy_cell("god", {str(data)!r})], CPU)]))
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout.strip() == str(len(METHODS) + 1), output.stderr
