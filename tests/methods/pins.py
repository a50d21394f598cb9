"""A small run of each method, whose scores and losses are kept in regression/."""

import json
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from orch_methods.conformance.toy import run
from orch_methods.registry import BUILT_IN, learner_class

FOLDER = Path(__file__).parent / "regression"
TOYS = [f"{method}-{family}" for method in BUILT_IN for family in learner_class(method).backbones]
# Adapters start at 0, and at their own rate two epochs would leave no mark on a score.
OPTIONS = {"aper": {"lr": 0.5}, "ease": {"lr": 0.5}, "ranpac": {"lr": 0.5}}
OPTIONS["lucir"] = {"lr": 0.1}  # its own
OPTIONS["efc"] = {"augmentation": "basic"}  # resizing rounds some pixels by the processor
ALLOWED = 1e-3  # of the largest pinned value


def path_of(toy):
    return FOLDER / f"{toy.method}-{toy.family}.json"


@contextmanager
def in_float64():
    """In float32, a ResNet's training soon grows one processor's rounding to a real difference."""

    def from_numpy(array, plain=torch.from_numpy):
        return plain(array.astype(np.float64) if array.dtype == np.float32 else array)

    torch.set_default_dtype(torch.float64)
    try:
        with (
            patch.object(torch.Tensor, "float", torch.Tensor.double),
            patch.object(torch, "from_numpy", from_numpy),
        ):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def measure(toy):
    """Each epoch's loss, and each readout's scores of one test image from each task."""
    options, told = OPTIONS.get(toy.method, {}), []
    with in_float64() if toy.family == "resnet" else nullcontext():
        scores = run(toy.cell(options=options), told.append).scores()
    found = {
        name: each[::18].nan_to_num(neginf=0).flatten().tolist() for name, each in scores.items()
    }
    found["loss"] = [progress.loss for progress in told if progress.epoch]
    return {name: [float(f"{value:.5g}") for value in values] for name, values in found.items()}


def gap(toy, found):
    """The largest difference from the pin, as a share of what rounding may cause."""
    pinned = json.loads(path_of(toy).read_text())
    if {name: len(each) for name, each in found.items()} != {n: len(e) for n, e in pinned.items()}:
        return np.inf
    return max(
        np.abs(np.subtract(found[name], each)).max() / (ALLOWED * np.abs(each).max())
        for name, each in pinned.items()
        if each
    )
