from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from orch_methods.pretrained.der import auxiliary_labels
from tests.methods.lessons import taught, teach
from tests.toys import toy_cell


@pytest.mark.parametrize("method", ["der", "memo"])
def test_old_branches_stay_as_they_were_and_so_do_their_cached_features(data, method):
    learner, stream = taught(toy_cell(method, data), tasks=2)
    images = stream.tests[0].images
    learner.score(images, learner.options)
    before = deepcopy(learner.state_dict())
    after = teach(learner, stream, 1).state_dict()
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    networks = {name.split(".")[2] for name in moved if name.startswith("branches.networks")}
    assert networks == {"2"}
    assert not any(name.startswith("trunk") for name in moved)
    fresh = learner.embed(images.plain(np.arange(len(images))), 3)
    assert_close(learner.score(images, learner.options).features, fresh)


def test_the_auxiliary_head_has_one_label_for_all_old_classes():
    assert auxiliary_labels(torch.arange(6), old=4).tolist() == [0, 0, 0, 0, 1, 2]
