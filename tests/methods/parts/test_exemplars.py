import numpy as np
import pytest
import torch
import torch.nn.functional as F

from orch_methods.errors import InputError
from orch_methods.parts.exemplars import ExemplarOptions, ReplayOptions, herd, remember
from orch_methods.training.memory import Memory
from orch_methods.training.randomness import Randomness
from orch_methods.training.stream import Stream
from orch_methods.training.task import Task
from tests.toys import CPU, toy_cell


@pytest.mark.parametrize("seed", range(5))
def test_herding_follows_its_definition_and_stops_at_the_class_size(seed):
    features = torch.randn(12, 5, generator=torch.Generator().manual_seed(seed)) + 1
    unit, picks = F.normalize(features.double()), []
    for k in range(1, 13):
        distances = (unit.mean(dim=0) - (unit + unit[picks].sum(dim=0)) / k).norm(dim=1)
        picks.append(min(set(range(12)) - set(picks), key=distances.__getitem__))
    for count in range(15):
        assert herd(features, count).tolist() == picks[:count]


@pytest.mark.parametrize("herding", [True, False])
def test_a_shrinking_class_keeps_its_first_picks(data, herding):
    stream, memory, before = Stream(toy_cell("simplecil", data), CPU), Memory(), {}
    for index, quota in enumerate((99, 3, 2)):
        task = memory.joined(Task(index, *stream.train(index), False, Randomness(index)))
        features = task.images.plain(np.arange(len(task.images))).flatten(1) if herding else None
        rows = task.images.rows[remember(memory, task, quota, features)]
        assert len(set(rows)) == len(memory) == min(quota, 8) * task.classes.stop
        now = {label: list(rows[memory.labels == label]) for label in range(task.classes.stop)}
        assert all(now[label] == picks[:quota] for label, picks in before.items())
        before = now


@pytest.mark.parametrize(
    ("options", "quotas"),
    [
        (ExemplarOptions(), (0, 0)),
        (ExemplarOptions(exemplars=500), (16, 2)),
        (ReplayOptions(), (66, 10)),
        (ReplayOptions(exemplars_per_class=20), (20, 20)),
        (ReplayOptions(exemplars_per_class=20, exemplars=1000), (20, 5)),
    ],
)
def test_a_quota_keeps_to_every_given_limit(options, quotas):
    assert (options.quota(30), options.quota(200)) == quotas


def test_a_memory_too_small_for_the_classes_is_refused():
    ExemplarOptions(exemplars=8).check((4, 4))
    with pytest.raises(InputError, match="give 8 or more"):
        ExemplarOptions(exemplars=7).check((4, 4))


def test_random_exemplars_are_footnoted():
    assert "interpretation" in ExemplarOptions(exemplars=500).footnotes()[0]
    assert ExemplarOptions().footnotes() == ReplayOptions().footnotes() == []
