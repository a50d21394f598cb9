from unittest.mock import patch

import pytest

from orch_methods.backbones.vit import ViT
from orch_methods.conformance.toy import run
from orch_methods.registry import learner_class
from tests.toys import toy_cell

A, B, C = 24, 24 + 15, 16 + 12  # each task's training images, with its exemplars


@pytest.mark.parametrize(
    ("method", "an_epoch", "herding", "testing"),
    [
        ("icarl", A + 2 * B + 2 * C, A + B + C, 18 + 36 + 48),
        ("der", A + 2 * B + 3 * C, A + 2 * B + 3 * C, 3 * 48),
        ("foster", A + (2 + 3) * B + 2 * C, A + 2 * B + 2 * C, 18 + 2 * 36 + 2 * 48),
        ("memo", A + B + C, A + B + C, 48),
    ],
)
def test_herding_takes_one_pass_and_a_frozen_branch_sees_a_test_image_once(
    data, method, an_epoch, herding, testing
):
    with patch.object(ViT, "tokens", autospec=True, side_effect=ViT.tokens) as tokens:
        run(toy_cell(method, data))
    passes = sum(len(call.args[1]) for call in tokens.call_args_list)
    assert passes == 2 * an_epoch + herding + testing


@pytest.mark.parametrize(
    ("method", "dataset", "epochs", "batch_size", "quotas"),
    [
        ("icarl", "cifar100", 20, 128, (200, 10)),
        ("icarl", "imagenet-r", 20, 32, (20, 20)),
        ("der", "cifar100", 10, 32, (200, 10)),
        ("der", "imagenet-r", 10, 64, (20, 20)),
        ("foster", "cifar100", 20, 32, (20, 20)),
        ("foster", "imagenet-r", 20, 32, (20, 20)),
        ("memo", "cifar100", 20, 32, (200, 10)),
        ("memo", "imagenet-r", 10, 32, (20, 20)),
    ],
)
def test_the_defaults_are_lamda_pilots(method, dataset, epochs, batch_size, quotas):
    kind = learner_class(method).Options
    options = kind(**kind.recipe("vit", dataset))
    assert (options.epochs, options.batch_size, options.lr) == (epochs, batch_size, 1e-3)
    assert (options.quota(10), options.quota(200)) == quotas
