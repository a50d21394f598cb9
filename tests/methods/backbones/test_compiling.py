import pytest
import torch
from torch.testing import assert_close

from orch_methods.conformance.toy import run
from tests.toys import toy_cell


@pytest.mark.acceptance
def test_compiled_blocks_give_the_same_scores_and_later_tasks_need_no_new_graph(data, monkeypatch):
    graphs, after_task = [], []

    @torch._dynamo.register_backend
    def counting(graph, inputs):
        graphs.append(graph)
        return graph

    cell = toy_cell("god", data, tasks=4)
    expected = run(cell).scores()
    monkeypatch.setenv("ORCH_COMPILE", "counting")
    found = run(cell, lambda at: at.loss is None and after_task.append(len(graphs)))
    assert_close(found.scores(), expected)
    assert 0 < after_task[1] == after_task[3]
    assert found.record.environment["compiled with"] == "counting"
