"""What learning does to a learner's state."""

from copy import deepcopy

import torch

from tests.methods.lessons import teach


def changed_by_a_task(learner, stream):
    """Teach the next task, and name each part of the state that is no longer bit-identical."""
    before = deepcopy(learner.state_dict())
    after = teach(learner, stream, 1).state_dict()
    return {name for name in before if not torch.equal(before[name], after[name])}
