import torch
from torch.testing import assert_close

from orch_methods.parts.low_rank import summed
from tests.methods.changes import changed_by_a_task
from tests.methods.lessons import scores_of, taught, teach
from tests.toys import toy_cell


def test_a_task_trains_its_lora_its_head_and_every_magnitude_from_the_start(data):
    learner, stream = taught(toy_cell("sd_lora", data), tasks=1)
    learner.magnitudes.data[0] = 50
    own = {"loras.tasks.1.a", "loras.tasks.1.b", "head.parts.1.weight", "head.parts.1.bias"}
    assert changed_by_a_task(learner, stream) == own | {"magnitudes"}
    moved = (learner.magnitudes[:2] - 0.8).abs()
    assert 0 < moved.min() <= moved.max() < 0.1


def test_old_loras_count_by_direction_alone_and_the_newest_as_it_is(data):
    learner, stream = taught(toy_cell("sd_lora", data))
    learner.magnitudes.data = torch.tensor([0.5, 2, 3])
    *old, new = learner.loras.each
    expected = 3 * new.b @ new.a
    for magnitude, lora in zip((0.5, 2), old, strict=True):
        norms = lora.a.norm(dim=(2, 3), keepdim=True) * lora.b.norm(dim=(2, 3), keepdim=True)
        expected = expected + magnitude * lora.b @ lora.a / norms
    assert_close(summed(learner.updates(2)()).dense(), expected)
    before = scores_of(learner, stream.tests[0].images)
    old[0].a.data *= 7
    old[1].b.data /= 3
    assert_close(scores_of(learner, stream.tests[0].images), before)


def test_a_lora_that_learned_nothing_adds_nothing(data):
    learner, stream = taught(toy_cell("sd_lora", data, tasks=8), tasks=1)  # one class: no loss
    assert not learner.loras.each[0].b.any()
    assert not summed(teach(learner, stream, 1).updates(1)()).dense().any()
