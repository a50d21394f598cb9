import pytest
import torch

from orch_methods.backbones.vit import ViT
from orch_methods.registry import learner_class
from tests.methods.lessons import taught, teach
from tests.toys import TOY_VIT, toy_cell, write_folder


@pytest.mark.parametrize("method", ["aper", "ranpac", "nc_cipm"])
def test_the_vit_is_adapted_on_task_1_and_never_again(method, data):
    learner, stream = taught(toy_cell(method, data), tasks=1)
    images = stream.tests[0].images
    first = learner.adapted.features(images)
    assert not torch.allclose(first, learner.context.pretrained(images))
    teach(learner, stream, 2).train()  # in which mode dropout would show
    assert torch.equal(learner.adapted.features(images.subset(slice(None))), first)


@pytest.mark.parametrize("tuning", ["adapter", "ssf", "vpt"])
def test_the_shared_cache_gets_only_pretrained_features(tuning, data, cold_cache):
    taught(toy_cell("aper", data, options={"tuning": tuning, "lr": 0.5}), tasks=1)
    assert any(cold_cache.rglob("*-features*"))
    learner, stream = taught(toy_cell("simplecil", data), tasks=0)
    _, images, _ = stream.train(0)
    expected = ViT(TOY_VIT, 32)(images.plain(slice(None)))
    torch.testing.assert_close(learner.context.pretrained(images), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("method", "dataset", "published"),
    [
        ("aper", "cifar100", (20, 48, 0.01, 5e-4)),
        ("aper", "imagenet-r", (10, 16, 0.05, 5e-3)),
        ("ease", "cifar100", (20, 48, 0.025, 5e-4)),
        ("ease", "imagenet-r", (20, 16, 0.05, 5e-3)),
        ("ranpac", "cifar100", (20, 48, 0.01, 5e-4)),
        ("ranpac", "imagenet-r", (20, 48, 0.01, 5e-4)),
    ],
)
def test_the_defaults_are_those_of_the_released_code(method, dataset, published):
    kind = learner_class(method).Options
    options = kind(**kind.recipe("vit", dataset))
    assert (options.epochs, options.batch_size, options.lr, options.weight_decay) == published


@pytest.mark.acceptance
@pytest.mark.parametrize("method", ["aper", "ease", "ranpac", "ds_al", "nc_cipm"])
def test_twenty_tasks_work_with_more_classes_than_the_vit_is_wide(method, tmp_path):
    data = write_folder(tmp_path, classes=80, train=1, test=1)
    options = {"output_dim": 80} if method == "nc_cipm" else {}
    learner, stream = taught(toy_cell(method, data, tasks=20, options=options))
    (scores,) = learner.score(stream.tests[0].images, learner.options).readouts.values()
    assert scores.shape == (4, 80)
    assert scores.isfinite().all()
