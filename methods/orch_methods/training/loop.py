"""The training loop."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from orch_methods.data.images import in_batches
from orch_methods.data.transfer import to_device
from orch_methods.training.frozen import Frozen
from orch_methods.training.stage import Stage
from orch_methods.training.task import Task

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]]  # or groups with an lr of their own


class Hooks(TypedDict, total=False):
    before_epoch: Callable[[int], None]
    """Told the epoch, from 0."""
    step: Callable[[Optimizer], None]
    """Stands in for `optimizer.step()`."""
    after_epoch: Callable[[], None]


def train(
    task: Task,
    stage: Stage,
    parameters: Parameters,
    loss: Callable[[Tensor, Tensor], Tensor],
    *,
    through: Frozen | None = None,
    **hooks: Unpack[Hooks],
) -> None:
    """Minimise `loss(inputs, labels)` on a task. Inputs are images, or `through`'s outputs."""

    def batch_loss(positions: np.ndarray, random: np.random.Generator) -> Tensor:
        if task.augment:
            views = task.images.augmented(positions, random, stage.augmentation)
            inputs = through.network(views) if through else views
        else:
            images = task.images
            inputs = through.take(images, positions) if through else images.plain(positions)
        return loss(inputs, task.labels[to_device(positions, task.images.device)])

    minimise(task, stage, parameters, len(task.images), batch_loss, **hooks)


def minimise(
    task: Task,
    stage: Stage,
    parameters: Parameters,
    examples: int,
    loss: Callable[[np.ndarray, np.random.Generator], Tensor],
    **hooks: Unpack[Hooks],
) -> None:
    """Minimise `loss(positions, random)` over batches of any `examples`.

    `random` and torch's own generators are seeded for each epoch, so a loss may draw from them.
    """
    optimizer = _optimizer(stage, parameters)
    rates = [group["lr"] for group in optimizer.param_groups]
    tensors = [tensor for group in optimizer.param_groups for tensor in group["params"]]
    step = hooks.get("step", lambda optimizer: optimizer.step())
    random = task.random.within("stage", number) if (number := task.stages.begun) else task.random
    if stage.drop_last and examples > stage.batch_size:
        used = examples - examples % stage.batch_size
    else:
        used = examples
    for epoch in range(task.stages.begin(optimizer), stage.epochs):
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * stage.decay(epoch)
        torch.manual_seed(random.seed(epoch, "dropout"))
        if "before_epoch" in hooks:
            hooks["before_epoch"](epoch)
        order = random.numpy(epoch, "order").permutation(examples)[:used]
        draws = random.numpy(epoch, "augment")
        total = torch.zeros((), device=task.images.device)
        for batch, positions in enumerate(in_batches(order, stage.batch_size)):
            value = loss(positions, draws)
            torch.autograd.backward(value)
            if batch == 0:
                trained = sum(tensor.numel() for tensor in tensors if tensor.grad is not None)
                task.stages.most_parameters = max(task.stages.most_parameters, trained)
            if stage.clip:
                torch.nn.utils.clip_grad_norm_(tensors, stage.clip, foreach=True)
            step(optimizer)
            optimizer.zero_grad()
            total += value.detach() * len(positions)
        mean = total.item() / used  # the epoch's only wait for the device
        if not math.isfinite(mean):
            raise FloatingPointError(
                f"the loss is {mean} in task {task.index + 1}, epoch {epoch + 1}; try a lower lr"
            )
        if "after_epoch" in hooks:
            hooks["after_epoch"]()
        task.stages.end_epoch(optimizer, epoch + 1, stage.epochs, mean)
    torch.manual_seed(random.seed("after"))  # the same whether or not epochs were skipped


def _optimizer(stage: Stage, parameters: Parameters) -> Optimizer:
    if stage.optimizer == "adam":
        return torch.optim.Adam(parameters, stage.lr, weight_decay=stage.weight_decay, fused=True)
    return torch.optim.SGD(
        parameters, stage.lr, stage.momentum, weight_decay=stage.weight_decay, fused=True
    )
