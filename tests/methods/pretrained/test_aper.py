from dataclasses import replace

import torch
from torch.testing import assert_close

from orch_methods.training.protocol import learn
from tests.methods.lessons import scores_of, task_of, taught, teach
from tests.toys import toy_cell


def test_without_training_it_is_simplecil(data):
    cell = toy_cell("aper", data)
    aper, stream = taught(replace(cell, options=cell.options.model_copy(update={"epochs": 0})))
    simplecil, _ = taught(toy_cell("simplecil", data))
    images = stream.tests[0].images
    assert_close(scores_of(aper, images), scores_of(simplecil, images))


def test_a_prototype_is_the_mean_of_both_raw_features(data):
    learner, stream = taught(toy_cell("aper", data, options={"lr": 0.5}), tasks=1)
    _, images, labels = stream.train(0)
    views = images.plain((labels == 2).numpy())
    halves = [learner.context.vit(views).mean(dim=0), learner.adapted(views).mean(dim=0)]
    assert_close(learner.prototypes[2], torch.cat(halves), atol=1e-4, rtol=0)


def test_the_order_of_later_tasks_does_not_matter(data):
    (usual, stream), (swapped, _) = (taught(toy_cell("aper", data), tasks=1) for _ in range(2))
    teach(usual, stream, 2)
    for index in (2, 1):
        classes, images, labels = stream.train(index)
        task = replace(task_of(swapped, stream), classes=classes, images=images, labels=labels)
        learn(swapped, task)
    assert_close(swapped.state_dict(), usual.state_dict(), atol=0, rtol=0)
