"""AutoAugment (Cubuk et al., 2019) and AugMix (Hendrycks et al., 2020), drawn for each image."""

from functools import cache
from typing import Literal

import numpy as np
from torch import Tensor

from orch_methods.data.transfer import to_device
from orch_methods.data.transforms.operations import GEOMETRIC, Warp, operate

Policy = Literal["cifar10", "imagenet"]
Draws = dict[str, np.ndarray]
"""What chance decides, with a row for each image."""
Ranges = dict[str, tuple[float, float]]

LEVELS = 10
ENHANCING = ("Brightness", "Color", "Contrast", "Sharpness")
# Magnitudes at the lowest and the highest level.
AUTOAUGMENT: Ranges = {
    **dict.fromkeys(("ShearX", "ShearY"), (0, 0.3)),
    **dict.fromkeys(("TranslateX", "TranslateY"), (0, 150 / 331)),
    **dict.fromkeys(ENHANCING, (0, 0.9)),
    **dict.fromkeys(("AutoContrast", "Equalize", "Invert"), (0, 0)),
    "Rotate": (0, 30),
    "Posterize": (8, 4),
    "Solarize": (1, 0),
}
AUGMIX: Ranges = {
    **{name: ends for name, ends in AUTOAUGMENT.items() if name != "Invert"},
    **dict.fromkeys(("TranslateX", "TranslateY"), (0, 1 / 3)),
    "Posterize": (4, 0),
}
CHAINS, LONGEST_CHAIN, SEVERITY = 3, 3, 3


def draw_autoaugment(count: int, random: np.random.Generator, policy: Policy) -> Draws:
    """One of the policy's pairs of operations, each applied with its own probability."""
    table, links = _table(policy), []
    chosen = random.integers(len(table[0]), size=count)
    for names, chances, magnitudes in zip(*(column[chosen].T for column in table), strict=True):
        names = np.where(random.random(count) < chances, names, "Identity")
        links.append((names, _signed(names, magnitudes, random)))
    names, magnitudes = (np.stack(each, axis=1) for each in zip(*links, strict=True))
    return {"operations": names, "magnitudes": magnitudes}


def autoaugment(images: Tensor, draws: Draws) -> Tensor:
    for names, magnitudes in zip(draws["operations"].T, draws["magnitudes"].T, strict=True):
        images = operate(images, names, magnitudes, Warp("nearest", 128))
    return images


def draw_augmix(count: int, random: np.random.Generator) -> Draws:
    """Three chains of one to three mild operations, and each chain's share of the mixture."""
    lengths, links = random.integers(1, LONGEST_CHAIN + 1, CHAINS * count), []
    ends = np.array(list(AUGMIX.values()))
    for link in range(LONGEST_CHAIN):
        drawn = random.integers(len(AUGMIX), size=len(lengths))
        names = np.where(link < lengths, np.array(list(AUGMIX))[drawn], "Identity")
        magnitudes = _magnitudes(ends[drawn], random.integers(SEVERITY, size=len(lengths)))
        links.append((names, _signed(names, magnitudes, random)))
    names, magnitudes = (np.reshape(e, (-1, CHAINS, count)).T for e in zip(*links, strict=True))
    shares = random.dirichlet(np.ones(CHAINS), count) * random.random((count, 1))
    return {"operations": names, "magnitudes": magnitudes, "shares": shares.astype(np.float32)}


def augmix(images: Tensor, draws: Draws) -> Tensor:
    chains = images.repeat(CHAINS, 1, 1, 1)
    for names, magnitudes in zip(draws["operations"].T, draws["magnitudes"].T, strict=True):
        chains = operate(chains, names.ravel(), magnitudes.ravel(), Warp("bilinear", 0))
    shares: Tensor = to_device(draws["shares"].T, images.device)[..., None, None, None]
    changes: Tensor = chains.unflatten(0, (CHAINS, -1)).float() - images
    return (images + (shares * changes).sum(dim=0)).round_().byte()


@cache
def _table(policy: Policy) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Names, probabilities and magnitudes, each of shape sub-policies x 2."""
    from torchvision.transforms import AutoAugment, AutoAugmentPolicy

    steps = [step for pair in AutoAugment(AutoAugmentPolicy(policy)).policies for step in pair]
    names, chances, levels = zip(*steps, strict=True)
    ends = np.array([AUTOAUGMENT[name] for name in names])
    magnitudes = _magnitudes(ends, np.array([level or 0 for level in levels]))
    return np.reshape(names, (-1, 2)), np.reshape(chances, (-1, 2)), magnitudes.reshape(-1, 2)


def _magnitudes(ends: np.ndarray, levels: np.ndarray) -> np.ndarray:
    magnitudes: np.ndarray = ends[:, 0] + (ends[:, 1] - ends[:, 0]) * levels / (LEVELS - 1)
    return magnitudes


def _signed(names: np.ndarray, magnitudes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    negative = np.isin(names, GEOMETRIC + ENHANCING) & (random.random(len(names)) < 0.5)
    return np.where(negative, -magnitudes, magnitudes)
