import pytest
import torch

from orch.running.job import Job
from orch.running.ray.requests import Request
from orch.running.worker import work
from orch_methods.progress import Progress
from orch_methods.training import checkpoint
from tests.toys import toy_cell


def test_a_node_without_the_results_folder_keeps_its_own_checkpoints(data, cold_cache, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    elsewhere, seen = cold_cache.with_name("results"), []
    job = Job((toy_cell("god", data),), Request(1), elsewhere)

    def stop_in_task_2(progress):
        if isinstance(progress, Progress) and progress.task == 2:
            raise MemoryError

    assert work(job, stop_in_task_2).reason.startswith("MemoryError")
    assert len(work(job, seen.append).records) == 1
    assert (seen[1].task, seen[1].epoch) == (2, 2)
    assert not elsewhere.exists()
    assert not list(cold_cache.glob("checkpoints/*"))


@pytest.mark.parametrize(("limit", "threads"), [("", 2), ("1", 1), ("1,4", 1), ("8", 2)])
def test_a_cell_keeps_to_the_users_limit_on_threads(limit, threads, data, results, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    before = torch.get_num_threads()
    trained = work(Job((toy_cell("simplecil", data),), Request(2), results), lambda news: None)
    torch.set_num_threads(before)
    assert trained.records[0].threads == threads
