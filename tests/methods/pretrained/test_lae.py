import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.testing import assert_close

from tests.methods.lessons import scores_of, taught, teach
from tests.toys import toy_cell


def vector(module):
    return parameters_to_vector(module.parameters()).detach()


@pytest.mark.parametrize("module", ["adapter", "lora", "prefix"])
def test_the_offline_module_is_the_average_over_every_step_frozen_or_not(data, module):
    options = {"module": module, "ema_decay": 0.8, "batch_size": 7, "epochs": 2}
    learner, stream = taught(toy_cell("lae", data, options=options), tasks=1)
    expected = vector(learner.online)
    assert torch.equal(vector(learner.offline), expected)
    for steps_an_epoch in (3, 2):  # of 24 and 16 images, with the last batch dropped
        path = [vector(learner.online)]
        with register_optimizer_step_post_hook(
            lambda *_, path=path: path.append(vector(learner.online))
        ):
            teach(learner, stream, 1)
        moved = [not torch.equal(online, path[0]) for online in path[1:]]
        assert moved == [False] * steps_an_epoch + [True] * steps_an_epoch
        for online in path[1:]:
            expected = 0.8 * expected + 0.2 * online
        assert_close(vector(learner.offline), expected)


def test_the_ensemble_takes_each_classs_higher_probability(data):
    learner, stream = taught(toy_cell("lae", data, options={"lr": 0.05}), tasks=2)
    scores = scores_of(learner, stream.tests[0].images)
    online, offline = scores["online"].exp(), scores["offline"].exp()
    assert not torch.allclose(online, offline)
    assert_close(online.sum(dim=1), torch.ones(18))
    assert_close(scores["ensemble"].exp(), torch.maximum(online, offline))
    learner.online.load_state_dict(learner.offline.state_dict())
    assert_close(scores_of(learner, stream.tests[0].images)["ensemble"], scores["offline"])
