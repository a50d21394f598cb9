import pytest
import torch

from orch_methods.training.protocol import resolve_precision, run_cells
from tests.toys import CPU, toy_cell


def test_the_matrix_is_lower_triangular_and_counts_every_test_image(data):
    (record,) = run_cells([toy_cell("simplecil", data)], CPU)
    shape = [(entry.after_task, entry.on_task, entry.total) for entry in record.matrix]
    assert shape == [(1, 1, 18), (2, 1, 18), (2, 2, 18), (3, 1, 18), (3, 2, 18), (3, 3, 12)]
    assert all(entry.correct <= entry.correct_task_aware <= entry.total for entry in record.matrix)
    assert sorted(record.class_order) == [f"class{label:02}" for label in range(8)]


def test_a_loss_that_is_not_finite_fails_the_cell(data):
    with pytest.raises(FloatingPointError, match="task 1, epoch 1"):
        run_cells([toy_cell("finetune", data, options={"lr": 1e30})], CPU)


def test_weights_wrecked_by_the_last_step_give_no_result(data):
    options = {"lr": 1e38, "epochs": 1, "batch_size": 99}
    with pytest.raises(FloatingPointError, match="scores are nan"):
        run_cells([toy_cell("finetune", data, 1, options)], CPU)


@pytest.mark.parametrize(
    ("device", "native", "expected"),
    [("cpu", True, torch.float32), ("cuda", True, torch.bfloat16), ("cuda", False, torch.float32)],
)
def test_auto_precision_is_bf16_on_a_gpu_that_has_it(device, native, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: native)
    assert resolve_precision("auto", torch.device(device)) == expected
