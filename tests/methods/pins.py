"""A small run of each method, whose scores and losses are kept in regression/."""

import json
from pathlib import Path

import numpy as np

from orch_methods.conformance.toy import run
from orch_methods.registry import BUILT_IN, learner_class

FOLDER = Path(__file__).parent / "regression"
TOYS = [f"{method}-{family}" for method in BUILT_IN for family in learner_class(method).backbones]
# Adapters start at 0, and at their own rate two epochs would leave no mark on a score.
BOLDER = {"aper": {"lr": 0.5}, "ease": {"lr": 0.5}, "ranpac": {"lr": 0.5}}


def path_of(toy):
    return FOLDER / f"{toy.method}-{toy.family}.json"


def measure(toy):
    """Each epoch's loss, and each readout's scores of one test image from each task."""
    options, told = BOLDER.get(toy.method, {}), []
    if toy.family == "resnet":  # at its own rates, one processor's rounding soon grows
        options = {name: lr / 100 for name, lr in toy.cell().options if name.endswith("lr") and lr}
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
    # SSRE's drift starts at exactly 0, where rounding decides the gradient of its norm.
    allowed = 1e-3 if toy.family == "vit" else 0.2 if toy.method == "ssre" else 0.02
    return max(
        np.abs(np.subtract(found[name], each)).max() / (allowed * np.abs(each).max())
        for name, each in pinned.items()
        if each
    )
