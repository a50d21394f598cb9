from itertools import product
from unittest.mock import patch

import pytest
import torch
from torch import cosine_similarity
from torch.testing import assert_close

from orch_methods.backbones.vit import ViT
from orch_methods.conformance.toy import run
from orch_methods.parts.geometry import cosines, prototypes
from orch_methods.pretrained.ease import complement
from tests.methods.lessons import scores_of, taught, teach
from tests.toys import toy_cell

OWNER = [0, 0, 0, 1, 1, 1, 2, 2]  # each class's task


@pytest.fixture(scope="module")
def cell(data):
    return toy_cell("ease", data, options={"lr": 2, "adapter_scale": 1})  # subspaces far apart


@pytest.fixture(scope="module")
def trained(cell):
    return taught(cell)


def test_a_task_trains_its_own_adapters_and_no_others(cell):
    learner, stream = taught(cell, tasks=1)
    before = {name: each.clone() for name, each in learner.subspaces.state_dict().items()}
    after = teach(learner, stream, 1).subspaces.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith("1.")}


def test_the_complement_weights_are_positive_and_sum_to_one():
    old, new = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
    weights = complement(old, new, torch.eye(5))
    assert (weights > 0).all()
    assert_close(weights.sum(dim=1), torch.ones(5))


def test_prototypes_are_real_where_they_can_be_and_else_mixed_from_all_later_classes(trained):
    learner, stream = trained
    p = learner.prototypes
    for (c, i), j in product(enumerate(OWNER), range(3)):
        if j <= i:
            _, images, labels = stream.train(i)
            expected = learner.subspaces[j].features(images)[labels == c].mean(dim=0)
        else:
            later = [n for n, task in enumerate(OWNER) if task >= j]
            expected = cosine_similarity(p[i, [c]], p[i, later]).softmax(dim=0) @ p[j, later]
        assert_close(p[j, c], expected)


def test_a_class_counts_its_own_subspace_in_full_and_the_others_share_alpha(trained):
    learner, stream = trained
    images, expected = stream.tests[1].images, torch.zeros(18, 8)
    for (c, i), j in product(enumerate(OWNER), range(3)):
        features = learner.subspaces[j].features(images)
        similarity = cosine_similarity(features, learner.prototypes[j, [c]])
        expected[:, c] += similarity if i == j else 0.1 / 2 * similarity
    assert_close(scores_of(learner, images)["ensemble"], expected)


def test_after_one_task_it_is_a_prototype_classifier(cell):
    learner, stream = taught(cell, tasks=1)
    (classes, train, labels), test = stream.train(0), stream.tests[0].images
    embed = learner.subspaces[0].features
    expected = cosines(embed(test), prototypes(embed(train), labels, classes))
    assert_close(scores_of(learner, test)["ensemble"], expected)


def test_a_test_image_passes_through_each_subspace_once(cell):
    with patch.object(ViT, "forward", autospec=True, side_effect=ViT.forward) as forward:
        run(cell)
    training, prototyping, testing = 2 * 64, 24 + 2 * 24 + 3 * 16, 3 * 48
    passes = sum(len(call.args[1]) for call in forward.call_args_list)
    assert passes == training + prototyping + testing
