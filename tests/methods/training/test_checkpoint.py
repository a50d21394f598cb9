import pytest

from orch_methods.training import checkpoint
from orch_methods.training.protocol import run_cells
from tests.toys import CPU, toy_cell


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    return tmp_path / "checkpoints"


def steps(cell, folder):
    seen = []
    run_cells([cell], CPU, seen.append, folder)
    return [(progress.task, progress.epoch) for progress in seen]


def test_it_carries_on_from_the_last_whole_epoch(data, folder):
    cell = toy_cell("god", data, options={"epochs": 3})
    steps(cell, folder)
    newest = folder / "task-3-stage-1-epoch-3"
    assert steps(cell, folder) == [(3, 0)]
    newest.write_bytes(newest.read_bytes()[:-100])
    assert steps(cell, folder) == [(3, 3), (3, 0)]


def test_a_truncated_checkpoint_falls_back_to_the_one_before(data, folder):
    cell = toy_cell("simplecil", data, tasks=4)
    steps(cell, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["task-2", "task-3"]
    (folder / "task-3").write_bytes((folder / "task-3").read_bytes()[:-100])
    assert steps(cell, folder) == [(3, 0), (4, 0)]


def test_another_cells_checkpoint_is_passed_over(data, folder):
    steps(toy_cell("simplecil", data), folder)
    assert steps(toy_cell("simplecil", data, seed=1), folder) == [(1, 0), (2, 0), (3, 0)]


def test_a_checkpoint_holds_only_while_the_files_that_its_method_read_do(data, folder, mine):
    path = mine("def learn(self, task):\n    open(__file__ + '.txt').close(); super().learn(task)")
    path.with_name("mine.py.txt").write_text("1")
    cell = toy_cell(f"{path.with_name('mine.py')}:Mine", data, family="vit")
    steps(cell, folder)
    assert steps(cell, folder) == [(3, 0)]
    path.with_name("mine.py.txt").write_text("2")
    assert steps(cell, folder) == [(1, 0), (2, 0), (3, 0)]
