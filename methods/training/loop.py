"""The training loop."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from methods.data.images import in_batches
from methods.data.transfer import to_device
from methods.learner import Task
from methods.options import SGDOptions
from methods.training.frozen import Frozen


def train(
    task: Task,
    options: SGDOptions,
    parameters: Iterable[Tensor],
    loss: Callable[[Tensor, Tensor], Tensor],
    *,
    through: Frozen | None = None,
    after_epoch: Callable[[], None] | None = None,
) -> None:
    """Minimise `loss(inputs, labels)` on a task. Inputs are images, or `through`'s outputs."""
    device = task.images.device
    optimizer = torch.optim.SGD(
        parameters,
        lr=options.lr,
        momentum=options.momentum,
        weight_decay=options.weight_decay if task.index else options.first_weight_decay,
        fused=True,
    )
    for epoch in range(options.epochs):
        optimizer.param_groups[0]["lr"] = learning_rate(options, epoch)
        torch.manual_seed(task.random.seed(epoch, "dropout"))
        order = task.random.numpy(epoch, "order").permutation(len(task.images))
        crops = task.random.numpy(epoch, "augment")
        total = torch.zeros((), device=device)
        for positions in in_batches(order, options.batch_size):
            labels = task.labels[to_device(positions, device)]
            value = loss(_inputs(task, positions, crops, through), labels)
            torch.autograd.backward(value)
            optimizer.step()
            optimizer.zero_grad()
            total += value.detach() * len(positions)
        mean = total.item() / len(order)  # the epoch's only wait for the device
        if not math.isfinite(mean):
            raise FloatingPointError(
                f"the loss is {mean} in task {task.index + 1}, epoch {epoch + 1}; try a lower lr"
            )
        if after_epoch:
            after_epoch()
        task.on_epoch(epoch + 1, options.epochs, mean)


def learning_rate(options: SGDOptions, epoch: int) -> float:
    if options.schedule == "constant":
        return options.lr
    return options.lr * (1 + math.cos(math.pi * epoch / options.epochs)) / 2


def _inputs(
    task: Task, positions: np.ndarray, crops: np.random.Generator, through: Frozen | None
) -> Tensor:
    if task.augment:
        views = task.images.augmented(positions, crops)
        return through.network(views) if through else views
    return through.take(task.images, positions) if through else task.images.plain(positions)
