"""GOD with its default structure and equal tasks, testing all three readouts after each task."""

from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.outcome import Outcome
from benchmarks.plain.loading import Tasks, vit_transforms
from orch_methods.backbones.vit import timm_model
from orch_methods.cell import Cell
from orch_methods.parts.geometry import arcface_loss, cosines, simplex_etf
from orch_methods.parts.heads import kaiming_linear, xavier

Adapter = nn.ParameterList  # A and B for q, k and v


class AdaptedQKV(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base, self.rank, width = base, rank, base.in_features
        a = torch.empty(3, width, rank).uniform_(-(width**-0.5), width**-0.5)
        self.adapter = Adapter([a, torch.zeros(3, rank, width)])

    def forward(self, x: Tensor) -> Tensor:
        updates = [x @ a @ b / self.rank for a, b in zip(*self.adapter, strict=True)]
        output: Tensor = self.base(x) + torch.cat(updates, dim=-1)
        return output


class Network(nn.Module):
    def __init__(self, cell: Cell, classes: int) -> None:
        super().__init__()
        options: Any = cell.options
        self.vit = timm_model(cell.backbone, cell.image_size).requires_grad_(False)
        self.cut, self.width = options.shared_layers, self.vit.embed_dim
        for block in self.vit.blocks:
            block.attn.qkv = AdaptedQKV(block.attn.qkv, options.rank)
        self.rp = nn.Buffer(xavier(options.projection_dim, self.width, torch.default_generator))
        self.anchors = nn.Buffer(simplex_etf(classes, self.width, torch.default_generator))

    def adapters(self, blocks: slice) -> nn.ModuleList:
        return nn.ModuleList(block.attn.qkv.adapter for block in self.vit.blocks[blocks])

    def trunk(self, images: Tensor) -> Any:
        return self.vit.blocks[: self.cut](self.vit._pos_embed(self.vit.patch_embed(images)))

    def features(self, tokens: Tensor, adapters: nn.ModuleList) -> Any:
        for block, adapter in zip(self.vit.blocks[self.cut :], adapters, strict=True):
            block.attn.qkv.adapter = adapter
            tokens = block(tokens)
        return self.vit.norm(tokens)[:, 0]

    def scores(self, features: Tensor, heads: list[nn.Linear]) -> Tensor:
        projected = F.linear(features, self.rp).relu()
        return torch.cat([cosines(head(projected), self.anchors) for head in heads], dim=1)


def plain_god(cell: Cell, device: torch.device) -> Outcome:
    options: Any = cell.options
    torch.manual_seed(cell.seed)
    tasks, outcome = Tasks(cell, device), Outcome()
    net = Network(cell, len(tasks.classes[0])).to(device)
    shared, latest = net.adapters(slice(net.cut)), net.adapters(slice(net.cut, None))
    augment, centre = vit_transforms(cell.image_size)
    experts: list[nn.ModuleList] = []
    heads: list[nn.Linear] = []
    for t, classes in enumerate(tasks.classes):
        experts.append(latest := deepcopy(latest))
        head = kaiming_linear(options.projection_dim, net.width, torch.default_generator)
        heads.append(head.to(device))
        arc = xavier(classes.stop, net.width, torch.default_generator).to(device).requires_grad_()
        shared.requires_grad_(t == 0)
        trained = [*shared.parameters(), *latest.parameters(), *head.parameters(), arc]
        sgd = torch.optim.SGD(trained, options.lr, 0.9, weight_decay=2e-4 if t else 5e-4)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(sgd, options.epochs)
        batches = tasks.loader(tasks.dataset.train, classes, augment, options.batch_size, True)
        for _ in range(options.epochs):
            with outcome.timing("epoch"):
                for images, labels in batches():
                    features, labels = (
                        net.features(net.trunk(images), latest),
                        labels - classes.start,
                    )
                    loss = F.cross_entropy(
                        net.scores(features, [head]) / options.temperature, labels
                    )
                    loss = loss + arcface_loss(cosines(features, arc), labels, options.margin, 30)
                    sgd.zero_grad()
                    torch.autograd.backward(loss)
                    sgd.step()
            schedule.step()
            if t == 0:
                ema = deepcopy(latest)
            for old, new in zip(ema.parameters(), latest.parameters(), strict=True):
                old.data.lerp_(new.data, 1 - options.ema_alpha)
        with outcome.timing("score"):
            tests = tasks.loader(tasks.dataset.test, range(classes.stop), centre, 48)
            hits = [_refined(net, experts, heads, ema, x, options.top_k) == y for x, y in tests()]
            outcome.accuracies.append(100 * torch.cat(hits).double().mean().item())
    return outcome


@torch.no_grad()
def _refined(
    net: Network,
    experts: list[nn.ModuleList],
    heads: list[nn.Linear],
    ema: nn.ModuleList,
    images: Tensor,
    top_k: int,
) -> Tensor:
    """It computes `all` and `coarse` on the way."""
    tokens, size = net.trunk(images), len(net.anchors)
    pairs = zip(experts, heads, strict=True)
    every = torch.stack([net.scores(net.features(tokens, e), [head]) for e, head in pairs], dim=1)
    coarse = net.scores(net.features(tokens, ema), heads)
    active = F.one_hot(coarse.topk(min(top_k, coarse.shape[1])).indices // size, len(heads)).any(1)
    return every.masked_fill(~active[..., None], -2).flatten(1).argmax(dim=1)
