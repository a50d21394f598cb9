from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from orch_methods.backbones.backbone import Shape
from orch_methods.backbones.vit import ViT
from orch_methods.conformance.toy import run, write_patterns
from orch_methods.errors import InputError
from orch_methods.families.prompts import vote
from orch_methods.registry import learner_class
from tests.methods.lessons import scores_of, taught
from tests.toys import toy_cell


@given(st.integers(0, 1000), st.integers(1, 10))
def test_a_vote_of_one_image_is_its_own_choice(seed, top_k):
    similarity = torch.rand(1, 10, generator=torch.Generator().manual_seed(seed))
    assert set(vote(similarity, top_k)[0].tolist()) == set(similarity[0].topk(top_k)[1].tolist())


def test_the_vote_counts_choices_and_not_their_strength():
    similarity = torch.tensor([[9.0, 0, 0], [0, 0, 0.1], [0, 0, 0.1]])
    assert vote(similarity, 1).tolist() == [[2]] * 3


def test_a_tied_vote_goes_to_the_first_keys():
    assert vote(torch.eye(10)[[9, 7, 2, 4]], 1).tolist() == [[2]] * 4


def test_the_three_methods_share_the_test_queries(data, cold_cache, monkeypatch):
    first, *others = (taught(toy_cell(m, data), 1) for m in ("l2p", "dualprompt", "coda_prompt"))
    queried, forward = [], ViT.forward

    def counted(vit, images):
        queried.append(len(images))
        return forward(vit, images)

    monkeypatch.setattr(ViT, "forward", counted)
    for learner, stream in (first, *others, first):
        for test in stream.tests:
            scores_of(learner, test.images)
    assert sum(queried) == 8 * 6


@pytest.mark.parametrize(
    ("method", "cifar100", "imagenet_r"),
    [
        ("l2p", (5, 16, 0.001875), (10, 32, 0.001875)),
        ("dualprompt", (5, 24, 0.001), (10, 24, 0.001)),
        ("coda_prompt", (20, 128, 0.001), (50, 128, 0.001)),
        ("lae", (5, 24, 0.0028125), (50, 24, 0.00046875)),
        ("lora_drs", (20, 128, 0.0005), (50, 128, 0.0005)),
        ("sd_lora", (20, 128, 0.008), (20, 128, 0.01)),
    ],
)
def test_epochs_batch_size_and_lr_are_the_released_ones(method, cifar100, imagenet_r):
    kind = learner_class(method).Options
    for dataset, released in (("cifar100", cifar100), ("imagenet-r", imagenet_r)):
        options = kind(**kind.recipe("vit", dataset))
        assert (options.epochs, options.batch_size, options.lr) == released


@pytest.mark.parametrize("method", ["l2p", "dualprompt"])
def test_the_test_vote_is_off_unless_asked_for_and_is_footnoted(method, data):
    own = learner_class(method).Options()
    voting = type(own)(test_vote=True, batch_size=3)
    similarity = torch.eye(2)[[0, 1, 1, 0]]
    assert own.test_choice(similarity, 1).flatten().tolist() == [0, 1, 1, 0]
    assert voting.test_choice(similarity, 1).flatten().tolist() == [1, 1, 1, 0]
    assert own.footnotes() == []
    assert "leaks the task" in voting.footnotes()[0]
    cells = [toy_cell(method, data, options={"test_vote": on}) for on in (False, True)]
    assert cells[0].training_id == cells[1].training_id


@pytest.mark.parametrize(
    ("method", "options", "key"),
    [
        ("l2p", {"top_k": 11}, "top_k"),
        ("dualprompt", {"g_blocks": 7}, "g_blocks"),
        ("dualprompt", {"e_blocks": 5}, "e_blocks"),
        ("coda_prompt", {"blocks": 7}, "blocks"),
        ("coda_prompt", {"pool_size": 19}, "pool_size"),
        ("lae", {"blocks": 7}, "blocks"),
        ("lae", {"frozen_epochs": 6}, "frozen_epochs"),
    ],
)
def test_what_does_not_fit_is_refused_before_training(method, options, key):
    learner, shape, sizes = learner_class(method), Shape(64, 6), [5] * 20
    learner.check(learner.Options(), shape, sizes)
    with pytest.raises(InputError) as error:
        learner.check(learner.Options(**options), shape, sizes)
    assert error.value.key == key


@pytest.fixture(scope="module")
def forty_classes(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("forty"), classes=40, train=2, test=1)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "method", ["l2p", "dualprompt", "coda_prompt", "lae", "lora_drs", "sd_lora"]
)
def test_twenty_tasks_run_with_the_published_sizes(method, forty_classes):
    cell = toy_cell(method, forty_classes, tasks=20)
    done = run(replace(cell, options=learner_class(method).Options(epochs=1)))
    for scores in done.scores().values():
        assert scores.shape == (40, 40)
        assert scores.isfinite().all()
