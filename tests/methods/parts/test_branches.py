import torch
from torch import nn
from torch.testing import assert_close

from orch_methods.parts.branches import Branches


def test_a_new_branch_starts_as_its_predecessor_and_the_head_keeps_its_old_block():
    generator = torch.Generator().manual_seed(0)
    branches, inputs = Branches(nn.Linear(3, 4), 3, 4, 6), torch.randn(5, 3, generator=generator)
    for index in range(3):
        new = range(2 * index, 2 * index + 2)
        trainable = branches.grow(index)
        head = branches.widened_head(index, new, generator)
        features = branches(inputs, index + 1).detach()
        assert trainable == [each for each in branches.parameters() if each.requires_grad]
        assert head.weight.all()
        if index:
            assert torch.equal(features[:, -4:], features[:, -8:-4])
            on_old_branches = head(nn.functional.pad(features[:, :-4], (0, 4)))[:, : new.start]
            assert_close(on_old_branches, branches.logits(features[:, :-4], new.start))
        for parameter in (*trainable, *head.parameters()):
            parameter.data += torch.randn(parameter.shape, generator=generator)
        branches.keep_head(head.weight, head.bias)
        assert_close(branches.logits(features, new.stop), head(features))
