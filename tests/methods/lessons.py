"""Driving a learner by hand."""

import torch

from orch_methods.training.protocol import build_learner, learn
from orch_methods.training.stream import Stream
from orch_methods.training.task import Task
from tests.toys import CPU


def task_of(learner, stream, augment=True):
    index = learner.tasks_done
    random = learner.context.random.within(index)
    return Task(index, *stream.train(index), augment, random)


def teach(learner, stream, tasks):
    for _ in range(tasks):
        learn(learner, task_of(learner, stream))
    return learner.eval()


def taught(cell, tasks=None, device=CPU):
    """A learner after `tasks` tasks, or all of them, and its stream."""
    stream = Stream(cell, device)
    learner = build_learner([cell], stream.task_sizes, device)
    return teach(learner, stream, len(stream.task_sizes) if tasks is None else tasks), stream


@torch.no_grad()
def scores_of(learner, images):
    return learner.score(images, learner.options).readouts
