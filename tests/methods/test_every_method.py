"""What must hold for each method in the registry."""

import subprocess
import sys
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from methods.data import views
from methods.data.images import Images
from methods.data.pixels import Pixels
from methods.data.resize import by_matrix_products
from methods.registry import METHODS, learner_class
from methods.training import protocol
from methods.training.protocol import run_cells
from methods.training.record import TRAINING_VERSION
from tests.methods.lessons import scores_of, taught
from tests.toys import CPU, toy_cell, write_folder

every_method = pytest.mark.parametrize("method", METHODS)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

# The headline readout's correct counts, by (after task, on task). If a change outside the
# method's own module moves one, stored results are out of date too: raise TRAINING_VERSION.
REGRESSION = {
    1: {
        "finetune": [11, 6, 1, 5, 0, 3],
        "god": [9, 1, 4, 1, 4, 1],
        "simplecil": [17, 13, 13, 13, 9, 10],
    }
}


def final_scores(cell):
    learner, stream = taught(cell)
    return scores_of(learner, stream.tests[0].images)


@every_method
def test_the_regression_result_holds(method, data):
    (record,) = run_cells([toy_cell(method, data)], CPU)
    headline = learner_class(method).readouts[0]
    correct = [entry.correct for entry in record.matrix if entry.readout == headline]
    assert correct == pytest.approx(REGRESSION[TRAINING_VERSION][method], abs=1)  # rounding


@every_method
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_it_learns_separable_classes(method, precision, device, tmp_path):
    data = write_folder(tmp_path, classes=6, noise=5)
    options = {"epochs": 20} if "epochs" in learner_class(method).Options.model_fields else {}
    cell = toy_cell(method, data, 2, options, precision=precision, augment=False)
    (record,) = run_cells([cell], torch.device(device))
    assert record.environment["precision"] == precision
    just_learned = [entry for entry in record.matrix if entry.after_task == entry.on_task]
    assert all(entry.correct_task_aware >= 0.9 * entry.total for entry in just_learned)


@every_method
def test_the_gpus_resize_gives_the_same_scores(method, data, cold_cache, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE_GB", "0")
    expected = final_scores(toy_cell(method, data))
    monkeypatch.setattr(views, "resize_and_crop", by_matrix_products)
    found = final_scores(toy_cell(method, data))
    readout = learner_class(method).readouts[-1]
    assert_close(found[readout], expected[readout], atol=0.05, rtol=0)


@every_method
def test_scores_depend_on_neither_history_nor_caches(method, data, tmp_path, monkeypatch):
    first = final_scores(toy_cell(method, data))
    final_scores(toy_cell(method, data, seed=7))
    assert_close(final_scores(toy_cell(method, data)), first, atol=0, rtol=0)
    monkeypatch.setenv("ORCH_CACHE", str(tmp_path))
    monkeypatch.setenv("ORCH_CACHE_GB", "0")
    assert_close(final_scores(toy_cell(method, data)), first)
    assert not list(tmp_path.rglob("*.npy"))


@every_method
def test_a_score_ignores_the_rest_of_the_batch(method, data, cold_cache, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE_GB", "0")
    learner, stream = taught(toy_cell(method, data))
    pixels, rows = Pixels(stream.dataset.test), np.random.default_rng(0).permutation(48)
    together = scores_of(learner, Images(pixels, rows, 32, CPU))
    for position in range(0, 48, 7):
        alone = scores_of(learner, Images(pixels, rows[[position]], 32, CPU))
        assert_close(alone, {name: scores[[position]] for name, scores in together.items()})


@every_method
def test_a_resumed_run_ends_as_an_unbroken_one(method, data, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "CHECKPOINT_SECONDS", 0)
    learners, build = [], protocol.build_learner
    monkeypatch.setattr(
        protocol, "build_learner", lambda *a: learners.append(build(*a)) or learners[-1]
    )
    cell, path = toy_cell(method, data), tmp_path / "checkpoint"
    (unbroken,) = run_cells([cell], CPU, checkpoint_path=path)
    seen = []
    (resumed,) = run_cells([cell], CPU, seen.append, path)
    assert {progress.task for progress in seen} == {3}
    assert (resumed.matrix, resumed.measures) == (unbroken.matrix, unbroken.measures)
    assert_close(learners[1].state_dict(), learners[0].state_dict(), atol=0, rtol=0)


def other_value(field, value):
    if get_origin(field.annotation) is Literal:
        return next(choice for choice in get_args(field.annotation) if choice != value)
    if isinstance(value, bool):
        return not value
    return value - 1 if isinstance(value, int) else 0.01 if value < 1e-3 else value / 2


@pytest.mark.parametrize(
    ("method", "option"),
    [
        (method, option)
        for method in METHODS
        for option in learner_class(method).Options.model_fields
    ],
)
def test_every_option_has_an_effect(method, option, data):
    base = toy_cell(method, data)
    value = other_value(type(base.options).model_fields[option], getattr(base.options, option))
    before, after = (
        final_scores(base),
        final_scores(toy_cell(method, data, options={option: value})),
    )
    assert any(not torch.equal(before[readout], after[readout]) for readout in before)


def test_methods_run_without_ray_mlflow_or_the_orchestrator(data):
    program = f"""
import sys
sys.modules.update(ray=None, mlflow=None, orchestrator=None)
from methods.registry import METHODS
from methods.training.protocol import run_cells
from tests.toys import CPU, toy_cell
print([len(run_cells([toy_cell(name, {str(data)!r})], CPU)) for name in METHODS])
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout.strip() == str([1] * len(METHODS)), output.stderr
