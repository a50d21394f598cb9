import torch
from torch.testing import assert_close

from orch_methods.conformance import checks
from orch_methods.conformance.settings import TOYS
from orch_methods.conformance.toy import Toy, run
from orch_methods.training.fixed_views import train_on_views
from orch_methods.training.frozen import Frozen
from orch_methods.training.stage import Stage
from tests.methods.lessons import task_of, taught
from tests.toys import toy_cell


def test_epochs_take_turns_over_views_that_the_frozen_network_sees_once(data):
    task = task_of(*taught(toy_cell("simplecil", data, tasks=1), tasks=0))
    embedded, epochs, weight = [], [], torch.zeros(1, requires_grad=True)

    def network(images):
        embedded.append(len(images))
        return images.flatten(1)

    def loss(inputs, labels):
        epochs.append(dict(zip(inputs.sum(dim=1).tolist(), labels.tolist(), strict=True)))
        return weight.sum()

    train_on_views(task, Stage(5, 99, 1), [weight], loss, through=Frozen(network), views=2)
    assert sum(embedded) == 2 * len(task.images)
    assert epochs[0] == epochs[2] == epochs[4] != epochs[1] == epochs[3]


def test_a_full_cache_gives_the_same_result(data, cold_cache, monkeypatch):
    cell = toy_cell("god", data, options={"views": 2, "epochs": 3})
    expected = run(cell).scores()
    monkeypatch.setenv("ORCH_CACHE_GB", "0")
    assert_close(run(cell).scores(), expected)
    assert cell.options.footnotes()


def test_it_resumes_within_a_task(data, tmp_path, monkeypatch):
    toy = Toy("god", "vit", data)
    monkeypatch.setitem(TOYS["GODOptions"]["vit"], "views", 2)
    checks.resumes(toy, tmp_path)
