"""ViT-Tiny at 112 px in float32, on one thread."""

from collections.abc import Iterator

import torch

from benchmarks.plain.god import plain_god
from benchmarks.plain.resnet import plain_finetune
from benchmarks.plain.simplecil import plain_simplecil
from benchmarks.sides import HEADER, cell, ours, plain, row, warm_up
from orch_methods.data.sources.source import Source

CPU = torch.device("cpu")
VIT = "vit_tiny_patch16_224.augreg_in21k_ft_in1k", 112
ALPHAS = (0.9, 0.95, 0.99, 0.995, 0.999)


def rows(source: Source, epochs: int, network: tuple[str, int] = VIT) -> Iterator[str]:
    torch.set_num_threads(1)
    warm_up(network, CPU)
    data = source.model_copy(update={"classes": 100, "train_per_class": 4, "test_per_class": 1})
    yield HEADER

    god = [cell("god", data, network, 20, epochs=epochs)]
    theirs, own = plain(plain_god, god, CPU), ours(god, CPU)
    yield row("GOD, T=20", theirs, own)
    yield row("Its evaluation alone", theirs, own, "score")
    more = data.model_copy(update={"test_per_class": 3})
    tested = [cell("god", more, network, 20, epochs=1)]
    both = plain(plain_god, tested, CPU), ours(tested, CPU)
    yield row("Evaluation with 3 test images a class, after one epoch", *both, "score")
    shortcut = [cell("god", data, network, 20, epochs=epochs, views=4)]
    yield row("GOD, T=20, with `views: 4`", theirs, ours(shortcut, CPU))

    god = [cell("god", data, network, 10, epochs=epochs)]
    theirs = plain(plain_god, god, CPU)
    yield row("GOD, T=10", theirs, ours(god, CPU))
    alphas = [cell("god", data, network, 10, epochs=epochs, ema_alpha=each) for each in ALPHAS]
    yield row("The same for five `ema_alpha`", theirs, ours(alphas, CPU), times=len(ALPHAS))

    seeds = range(1993, 1998)
    grid = [cell("simplecil", data, network, t, seed) for t in (5, 10, 20) for seed in seeds]
    yield row("SimpleCIL, 5 seeds x 3 T", plain(plain_simplecil, grid, CPU), ours(grid, CPU))

    data = source.model_copy(update={"classes": 50, "train_per_class": 20, "test_per_class": 4})
    scratch = [cell("finetune", data, ("resnet32", 32), 5, epochs=max(1, epochs // 10))]
    yield row("Finetune, ResNet-32", plain(plain_finetune, scratch, CPU), ours(scratch, CPU))
