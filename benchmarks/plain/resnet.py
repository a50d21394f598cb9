"""Finetune on a ResNet-32 with SEED's recipe: the work in nearly all of a from-scratch cell."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torchvision import transforms

from benchmarks.outcome import Outcome
from benchmarks.plain.loading import Tasks
from orch_methods.backbones.resnet import ResNet
from orch_methods.cell import Cell


def plain_finetune(cell: Cell, device: torch.device) -> Outcome:
    options: Any = cell.options
    torch.manual_seed(cell.seed)
    tasks, outcome, size = Tasks(cell, device), Outcome(), cell.image_size
    square = [transforms.Resize(size), transforms.CenterCrop(size)]
    strong = [
        transforms.RandomCrop(size, size // 8),
        transforms.RandomHorizontalFlip(),
        transforms.ColorJitter(brightness=63 / 255),
        transforms.AutoAugment(transforms.AutoAugmentPolicy.CIFAR10),
        transforms.ToTensor(),
        transforms.RandomErasing(1, (0.19, 0.19), (1, 1)),  # cutout's mean area
    ]
    augment, centre = (transforms.Compose(square + s) for s in (strong, [transforms.ToTensor()]))
    net, heads = ResNet(cell.backbone, size).to(device), []
    for classes in tasks.classes:
        heads.append(head := nn.Linear(net.width, len(classes)).to(device))
        trained = [*net.train().parameters(), *head.parameters()]
        sgd = torch.optim.SGD(trained, options.lr, 0.9, weight_decay=5e-4)
        drops = [max(1, round(at * options.epochs)) for at in options.drops]
        schedule = torch.optim.lr_scheduler.MultiStepLR(sgd, drops)
        batches = tasks.loader(tasks.dataset.train, classes, augment, options.batch_size, True)
        for _ in range(options.epochs):
            with outcome.timing("epoch"):
                for images, labels in batches():
                    sgd.zero_grad()
                    torch.autograd.backward(
                        F.cross_entropy(head(net(images)), labels - classes.start)
                    )
                    nn.utils.clip_grad_norm_(trained, 1)
                    sgd.step()
            schedule.step()
        with torch.no_grad():
            tests = tasks.loader(tasks.dataset.test, range(classes.stop), centre, 128)()
            pairs = ((net.eval()(x), y) for x, y in tests)
            hits = [torch.cat([each(z) for each in heads], 1).argmax(1) == y for z, y in pairs]
        outcome.accuracies.append(100 * torch.cat(hits).double().mean().item())
    return outcome
