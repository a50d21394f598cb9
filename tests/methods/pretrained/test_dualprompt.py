import torch
from torch.testing import assert_close

from tests.methods.changes import changed_by_a_task
from tests.methods.lessons import taught, teach
from tests.toys import toy_cell


def test_a_task_trains_the_g_prompt_and_its_own_e_prompt_key_and_head(data):
    changed = changed_by_a_task(*taught(toy_cell("dualprompt", data), tasks=1))
    assert changed == {
        "g_prompt",
        "e_prompts.1",
        "keys.1",
        "head.parts.1.weight",
        "head.parts.1.bias",
    }


def test_an_e_prompt_starts_as_the_last_and_its_key_does_not(data):
    learner, stream = taught(toy_cell("dualprompt", data), tasks=1)
    learner.fit = lambda task, prompts: None
    teach(learner, stream, 1)
    assert torch.equal(learner.e_prompts[1], learner.e_prompts[0])
    assert not torch.allclose(learner.keys[1], learner.keys[0])


@torch.no_grad()
def test_each_image_gets_the_e_prompt_of_its_own_key_among_those_seen(data):
    learner, _ = taught(toy_cell("dualprompt", data, options={"e_blocks": 4}), tasks=0)
    learner.tasks_done, keys = 2, torch.cat([*learner.keys])
    choice = learner.choose(keys[[1, 0, 2]], learner.options)
    assert choice.tolist() in ([1, 0, 0], [1, 0, 1])
    tokens = torch.randn(3, 5, 64)
    alone = [
        learner.prompted(x[None], learner.e_prompts[t])
        for x, t in zip(tokens, choice.tolist(), strict=True)
    ]
    assert_close(learner.features(tokens, choice), torch.cat(alone))
