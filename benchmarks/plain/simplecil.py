"""SimpleCIL."""

import torch

from benchmarks.outcome import Outcome
from benchmarks.plain.loading import Tasks, vit_transforms
from orch_methods.backbones.vit import timm_model
from orch_methods.cell import Cell
from orch_methods.parts.geometry import cosines, prototypes


@torch.no_grad()
def plain_simplecil(cell: Cell, device: torch.device) -> Outcome:
    tasks, outcome = Tasks(cell, device), Outcome()
    vit = timm_model(cell.backbone, cell.image_size).eval().to(device)
    _, centre = vit_transforms(cell.image_size)
    means = []
    for classes in tasks.classes:
        batches = tasks.loader(tasks.dataset.train, classes, centre, 48)()
        features, labels = map(torch.cat, zip(*((vit(x), y) for x, y in batches), strict=True))
        means.append(prototypes(features, labels, classes))
        tests = tasks.loader(tasks.dataset.test, range(classes.stop), centre, 48)()
        hits = [cosines(vit(x), torch.cat(means)).argmax(dim=1) == y for x, y in tests]
        outcome.accuracies.append(100 * torch.cat(hits).double().mean().item())
    return outcome
